"""A bundle and the whole pipeline as one ONNX file. Start reading at `model.py`."""
