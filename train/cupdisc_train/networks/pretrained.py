"""ImageNet weights for a backbone."""

from pathlib import Path

from huggingface_hub import hf_hub_download
from torch import nn

from cupdisc.errors import CupdiscError
from cupdisc_train.tensors import read_tensors


def load_pretrained(backbone: nn.Module, source: str) -> None:
    """From a .safetensors file, or a repository on Hugging Face. A `merge` layer stays as it is."""
    try:
        is_file = source.endswith(".safetensors")
        weights = read_tensors(
            Path(source if is_file else hf_hub_download(source, "model.safetensors"))
        )
        own = backbone.state_dict()
        backbone.load_state_dict(
            {key: own[key] if key.startswith("merge.") else weights[key] for key in own}
        )
    except (KeyError, RuntimeError) as error:
        raise CupdiscError(f"{source} does not hold this backbone's weights: {error}") from error
    except (OSError, ValueError) as error:
        raise CupdiscError(
            f"cannot download {source}; `pretrained` may also name a .safetensors file ({error})"
        ) from error
