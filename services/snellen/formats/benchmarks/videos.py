"""Takes evenly spaced frames from a video, through PyAV."""

import io
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from snellen.core import limits
from snellen.core.errors import FailedPrecondition
from snellen.formats.problems import BadCell

if TYPE_CHECKING:
    from av import VideoFrame
    from av.container import InputContainer

# Not all that FFmpeg reads: a playlist would make it open other files and URLs.
_FORMATS = "mov,matroska,avi,mpeg,mpegts,flv,asf,ogg,gif"
_JPEG_QUALITY = 90


def read_frames(video: Path | bytes, count: int) -> list[bytes]:
    """Return the middle frame of each of `count` equal parts, as JPEGs. A shorter video gives every frame."""
    try:
        import av
    except ImportError:
        raise FailedPrecondition("Videos need PyAV: pip install 'snellen[video]'") from None

    try:
        with (
            io.BytesIO(video) if isinstance(video, bytes) else video.open("rb") as file,
            av.open(file, "r", container_options={"format_whitelist": _FORMATS}) as container,
        ):
            return [_to_jpeg(frame) for frame in _spaced(container, count)]
    except (av.FFmpegError, OSError) as error:
        raise BadCell(f"the video is damaged, or in a format that is not read ({error.strerror})") from None


def _spaced(container: "InputContainer", count: int) -> Iterator["VideoFrame"]:
    if not container.streams.video:
        raise BadCell("the video has no pictures")
    stream = container.streams.video[0]
    if stream.width * stream.height > limits.PICTURE_SIDE**2:
        raise BadCell(f"the video's frames are over the limit of {limits.PICTURE_SIDE**2:,} pixels")
    # Packets are listed without decoding them, since a header's count of frames may be absent or wrong.
    packets = [(p.pts, p.is_keyframe) for p in container.demux(stream) if p.size and not p.is_discard]
    places = sorted({(2 * part + 1) * len(packets) // (2 * count) for part in range(count)})
    times = sorted(time for time, _ in packets if time is not None)
    # AVI does not record when a frame is shown, so its frames are counted from the start.
    can_seek = len(times) == len(packets) > 0 and container.format.name != "avi"
    keyframes = {time for time, is_keyframe in packets if is_keyframe}
    starts = [0, *(place for place, time in enumerate(times) if can_seek and time in keyframes)]
    frames: Iterator[tuple[int, VideoFrame]] = iter(())
    decoded_from = None
    for place in places:
        start = starts[bisect_right(starts, place) - 1]
        if start != decoded_from:
            container.seek(times[start] if can_seek else 0, stream=stream)
            frames = enumerate(container.decode(stream))
            decoded_from = start
        for number, frame in frames:
            if (frame.pts or 0) >= times[place] if can_seek else number == place:
                yield frame
                break
        else:
            raise BadCell("the video is damaged or cut short")


def _to_jpeg(frame: "VideoFrame") -> bytes:
    jpeg = io.BytesIO()
    # A phone stores its videos sideways, with a note of how to turn them.
    upright = frame.to_image().rotate(frame.rotation, expand=True)  # type: ignore[no-untyped-call]
    upright.save(jpeg, "JPEG", quality=_JPEG_QUALITY)
    return jpeg.getvalue()
