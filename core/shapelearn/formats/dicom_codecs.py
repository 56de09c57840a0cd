"""A pydicom decoder plugin that uses imagecodecs, for the JPEG variants that Pillow does not decode."""

import threading
from typing import Any

from pydicom import uid
from pydicom.pixels import get_decoder

_PLUGIN_LABEL = "shapelearn"
_LOSSLESS_JPEG = (uid.JPEGLossless, uid.JPEGLosslessSV1)
_JPEG_LS = (uid.JPEGLSLossless, uid.JPEGLSNearLossless)
_SYNTAXES = (*_LOSSLESS_JPEG, *_JPEG_LS, uid.JPEGExtended12Bit)
_REGISTRATION_LOCK = threading.Lock()


def register_decoders() -> None:
    with _REGISTRATION_LOCK:
        for decoder in map(get_decoder, _SYNTAXES):
            if _PLUGIN_LABEL not in decoder.available_plugins:
                decoder.add_plugin(_PLUGIN_LABEL, (__name__, decode_frame.__name__))


def is_available(syntax: str) -> bool:
    """Return whether the plugin decodes `syntax`. pydicom calls this when the plugin is added."""
    return syntax in _SYNTAXES


def decode_frame(encoded: bytes, runner: Any) -> bytes:
    import imagecodecs

    if runner.transfer_syntax in _JPEG_LS:
        pixels = imagecodecs.jpegls_decode(encoded)
    else:
        # Equal colour spaces disable the codec's conversion. pydicom applies the one that the header states.
        colour_space = "RGB" if runner.samples_per_pixel == 3 else None
        pixels = imagecodecs.jpeg8_decode(encoded, colorspace=colour_space, outcolorspace=colour_space)
    if runner.samples_per_pixel > 1:
        runner.set_option("planar_configuration", 0)
    return bytes(pixels.astype(f"<u{runner.bits_allocated // 8}").tobytes())
