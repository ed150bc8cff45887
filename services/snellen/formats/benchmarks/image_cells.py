"""Gets the bytes of the images that a cell holds or names. Nothing is decoded here."""

import io
import os
import re
import stat
import unicodedata
from pathlib import Path
from typing import Any
from urllib.parse import unquote, unquote_to_bytes

import pybase64

from snellen.core import limits
from snellen.formats import image_files
from snellen.formats.problems import BadCell
from snellen.formats.tables.cells import first, is_blank, show, to_text, unpack

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".gif", ".bmp", ".tif", ".tiff", ".pdf")
VIDEO_SUFFIXES = (".mp4", ".mkv", ".webm", ".mov", ".avi", ".m4v", ".mpg", ".mpeg", ".flv", ".wmv", ".ogv")

_PATH_CHARS = 4096
_MOST_LINES = 10_000
_BASE64 = re.compile(r"[\w+/=\s-]{40,}", re.ASCII)
# How PNG, JPEG, GIF, WebP, BMP, TIFF, PDF and AVIF files start in base64.
_ENCODED_START = re.compile(r"iVBOR|[/_]9j[/_]|R0lGOD|UklGR|Qk|SUkq|TU0A|JVBER|AAAA")
_UNBROKEN = re.compile(r"[\w+/-]{60}", re.ASCII)
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_TOO_BIG = f"over the limit of {limits.IMAGE_BYTES // limits.MIB} MiB"


class MissingImage(BadCell):
    """The cell names a file that is not there."""


def read_images(value: object, folder: Path, root: Path | None = None) -> list[bytes]:
    """Return each image's bytes. Paths start from `folder`, and may not leave `root` if it is given."""
    value = unpack(value, "image")
    if isinstance(value, str) and "\n" in value and not _is_inline(value.strip()):
        value = value.split("\n", _MOST_LINES)
    listed = value if isinstance(value, list | tuple) else [value]
    entries = [entry for entry in listed if not is_blank(entry)]
    if len(entries) > limits.IMAGES_PER_ITEM:
        raise BadCell(f"{len(entries):,} images are over the limit of {limits.IMAGES_PER_ITEM} for one item")
    return [_read(entry, folder, root) for entry in entries]


def image_path(value: object) -> str:
    """Return the path of a cell's first image, or "" if the cell holds the image itself."""
    value = unpack(value, "image")
    if isinstance(value, list | tuple) and value:
        value = value[0]
    if isinstance(value, dict):
        value = value.get("path")
    if not isinstance(value, str) or _is_inline(value.strip()):
        return ""
    path = to_text(value, "image").strip().partition("\n")[0].replace("\\", "/").strip('"')
    return unicodedata.normalize("NFC", path).removeprefix("./")


def holds_image(value: object) -> bool:
    """Say whether a cell holds bytes, base64 of an image or a PIL image, or a list of those."""
    if isinstance(value, list) and value:
        value = value[0]
    if isinstance(value, dict):
        value = value.get("bytes")
    if isinstance(value, str):
        is_encoded = _ENCODED_START.match(value) and _UNBROKEN.match(value)
        return bool(is_encoded) or value.startswith("data:image")
    return isinstance(value, bytes) or _is_pil(value)


def _is_pil(value: object) -> bool:
    return hasattr(value, "getbands")


def _encode(image: Any) -> bytes:
    """Save a PIL image without loss, with the note of which way is up."""
    file = io.BytesIO()
    try:
        savable = image.convert("RGB") if image.mode in ("CMYK", "YCbCr", "LAB", "HSV", "F") else image
        savable.save(file, "PNG", compress_level=1, exif=image.getexif() or None)
    except (OSError, ValueError) as error:
        raise BadCell(f"the image cannot be read ({error})") from None
    return file.getvalue()


def _read(entry: object, folder: Path, root: Path | None) -> bytes:
    if isinstance(entry, dict):
        entry = first(entry, ("bytes", "path", "url")) or entry
    if isinstance(entry, bytes):
        data = entry
    elif _is_pil(entry):
        data = _encode(entry)
    elif not isinstance(entry, str):
        raise MissingImage(f"an image must be a path, base64, a data URL or bytes, not {show(entry)}")
    elif _is_inline(text := entry.strip()):
        data = _decode(text)
    else:
        data = read_file(find_file(text, folder, root), text)
    if len(data) > limits.IMAGE_BYTES:
        raise BadCell(f"an image is {_TOO_BIG}")
    if not data:
        raise BadCell(f"the image {show(entry)} is empty")
    return data


def _is_inline(text: str) -> bool:
    if text[:5].lower() == "data:":
        return True
    if "." in text:
        return False
    return len(text) > _PATH_CHARS or bool(_ENCODED_START.match(text) and _BASE64.fullmatch(text))


def _decode(text: str) -> bytes:
    if text[:5].lower() == "data:":
        kind, _, text = text.partition(",")
        if not kind.lower().endswith(";base64"):
            return unquote_to_bytes(text.encode(errors="replace"))
        text = unquote(text)
    try:
        # It may be wrapped in lines, URL-safe or unpadded.
        bare = text.encode().translate(_URL_SAFE, b" \t\r\n").rstrip(b"=")
        return pybase64.b64decode(bare + b"=" * (-len(bare) % 4), validate=True)
    except ValueError as error:
        raise BadCell(f"the image is not valid base64 ({error})") from None


def read_file(path: Path, text: str) -> bytes:
    """Return the bytes of the image that the user calls `text`."""
    try:
        if path.stat().st_size > limits.IMAGE_BYTES:
            raise BadCell(f"the image {show(text)} is {_TOO_BIG}")
        return image_files.read(path)
    except OSError as error:
        raise BadCell(f"the image {show(text)} cannot be read: {error.strerror}") from None


def find_file(text: str, folder: Path, root: Path | None, noun: str = "image") -> Path:
    if text.lower().startswith(("http://", "https://")):
        raise BadCell(f"{noun}s are not downloaded; save {show(text)} and give its path")
    name = unquote(text.removeprefix("file://")) if text.startswith("file://") else text
    # Windows writes backslashes and quotes a copied path, and macOS decomposes accents.
    portable = name.replace("\\", "/").strip('"')
    for spelling in (name, portable, *(unicodedata.normalize(form, portable) for form in ("NFC", "NFD"))):
        path = folder / spelling
        if root is None and spelling.startswith("~/"):
            path = Path(spelling).expanduser()
        # Not resolved, since the hub's cache is made of links.
        if root and not Path(os.path.normpath(path)).is_relative_to(root):
            raise BadCell(f"the {noun} {show(text)} is outside the data set")
        try:
            if not stat.S_ISREG(path.stat().st_mode):
                raise BadCell(f"the {noun} {show(text)} is not a file")
            return path
        except (FileNotFoundError, NotADirectoryError, ValueError):
            continue
        except OSError as error:
            raise BadCell(f"the {noun} {show(text)} cannot be read: {error.strerror}") from None
    where = "" if Path(portable).is_absolute() else f" in {folder.absolute()}"
    raise MissingImage(f"the {noun} {show(text)} was not found{where}")
