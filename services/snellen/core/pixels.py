"""Colour, size and encoding of decoded images. It imports Pillow, so `images` loads it on first use."""

import io
import math
import struct

from PIL import ExifTags, Image

from snellen.core import limits
from snellen.core.chat import Picture

_MAX_ASPECT = 150  # Qwen-VL's processor refuses more than 200 to 1
_PNG_BYTES = 3 * limits.MIB  # past this a lossless picture is a photograph, and goes as JPEG
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def orientation(image: Image.Image) -> int:
    """The EXIF orientation. Like a viewer, it takes damaged EXIF data as upright."""
    if image.format == "PNG":
        image.load()  # its EXIF may follow the pixels, and their errors must not be swallowed below
    try:
        value = image.getexif().get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError, TypeError, OSError, struct.error):
        return 1
    return int(value) if value is not None and value in _TURNS else 1


def upright(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def to_rgb(image: Image.Image) -> Image.Image:
    """8-bit sRGB, with anything transparent on white."""
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = _to_8_bits(image)
    alpha = None
    if image.has_transparency_data:
        image = image if image.mode in ("RGBA", "LA") else image.convert("RGBA")
        alpha = image.getchannel("A")
        image = image.convert(image.mode[:-1])
    rgb = _to_srgb(image, profile)
    if alpha is None:
        return rgb
    white = Image.new("RGB", rgb.size, "white")
    white.paste(rgb, mask=alpha)
    return white


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile:
        from PIL import ImageCms

        try:
            source = image.convert("RGB") if image.mode == "P" else image
            srgb = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(source, io.BytesIO(profile), srgb, outputMode="RGB") or image
        except ImageCms.PyCMSError:
            pass  # viewers ignore a profile that is damaged or meant for other channels
    return image if image.mode == "RGB" else image.convert("RGB")


def _to_8_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns a 16-bit picture white."""
    import numpy as np

    values = np.array(image, dtype=np.float32)
    finite = np.isfinite(values)
    low, high = float(values.min(where=finite, initial=0)), float(values.max(where=finite, initial=0))
    hidden = values == image.info["transparency"] if "transparency" in image.info else None
    # Instruments keep 8, 10 or 12 bits in 16, which would be all but black on the full scale.
    scales = (1, 255, 65_535) if image.mode == "F" else (255, 1_023, 4_095, 65_535)
    white = next((scale for scale in scales if low == 0 and high <= scale), high)
    values -= low
    values *= 255 / (white - low)
    grey = np.nan_to_num(values, copy=False).clip(0, 255, out=values).round(out=values).astype(np.uint8)
    if hidden is not None:
        grey[hidden] = 255
    return Image.fromarray(grey)


def is_usable(size: tuple[int, int]) -> bool:
    short, long = sorted(size)
    return short >= limits.PICTURE_MIN_SIDE and long <= min(limits.PICTURE_SIDE, short * _MAX_ASPECT)


def usable(image: Image.Image) -> Image.Image:
    """At a size that endpoints accept, in the same proportions. A thin strip gets a white margin."""
    short, long = sorted(image.size)
    if long > limits.PICTURE_SIDE:
        image = resized(image, fitted(image.size, limits.PICTURE_SIDE))
    elif short < limits.PICTURE_MIN_SIDE:
        # Whole pixels, repeated, as when a person zooms in.
        factor = min(math.ceil(limits.PICTURE_MIN_SIDE / short), limits.PICTURE_SIDE // long)
        image = image.resize((image.width * factor, image.height * factor), Image.Resampling.NEAREST)
    if is_usable(image.size):
        return image
    least = max(limits.PICTURE_MIN_SIDE, math.ceil(max(image.size) / _MAX_ASPECT))
    page = Image.new("RGB", (max(image.width, least), max(image.height, least)), "white")
    page.paste(image, ((page.width - image.width) // 2, (page.height - image.height) // 2))
    return page


def fitted(size: tuple[int, int], max_side: int) -> tuple[int, int]:
    scale = min(1, max_side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def resized(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    return image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)


def encode(image: Image.Image, photograph: bool, max_bytes: int) -> Picture:
    """A PNG, unless that is large or the source was lossy already. No metadata is carried over."""
    image.info = {}
    if not photograph:
        data = _saved(image, "PNG", compress_level=3)
        if len(data) <= min(_PNG_BYTES, max_bytes):
            return Picture("image/png", data)
    # Without subsampling, which smears coloured text.
    while len(data := _saved(image, "JPEG", quality=92, subsampling=0)) > max_bytes:
        side = int(max(image.size) * 0.95 * math.sqrt(max_bytes / len(data)))
        image = resized(image, fitted(image.size, side))
    return Picture("image/jpeg", data)


def _saved(image: Image.Image, kind: str, **options: int) -> bytes:
    out = io.BytesIO()
    image.save(out, kind, **options)
    return out.getvalue()
