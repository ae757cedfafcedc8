"""The exceptions that cupdisc raises on purpose."""


class CupdiscError(Exception):
    """A call, file or device that cupdisc cannot work with. The message names the cause."""


class PhotoError(CupdiscError):
    """The input cannot be read as a photo."""


class TableError(CupdiscError):
    """A table, or a file that it names, is not as its format says."""


class BundleError(CupdiscError):
    """A model bundle is missing, damaged or too new."""


class DeviceError(CupdiscError):
    """The device that was asked for is absent, or gave a wrong answer."""


class NoDeviceError(DeviceError):
    """There is no GPU to try: no device, no driver, or no CUDA extra."""
