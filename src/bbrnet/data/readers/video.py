"""AVI and MP4, through PyAV."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from bbrnet.data.problems import DamagedError, FileError
from bbrnet.data.readers.clip import MAX_SIDE, Clip

# FFmpeg goes by content, and would follow a playlist that is named like a video.
_OPTIONS = {"format_whitelist": "avi,mov,matroska", "protocol_whitelist": "file", "max_pixels": str(MAX_SIDE**2)}
_LOSSLESS = ("ffv1", "rawvideo", "png", "huffyuv")


class Video(Clip):
    timed = True

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as container:
            if not container.streams.video:
                raise FileError(path, "holds no video. Export it again.")
            stream = container.streams.video[0]
            if not (codec := stream.codec_context):
                raise FileError(path, "uses a video codec that is not known. Export it as H.264 or Motion JPEG.")
            self._set_size(stream.frames or 1, codec.height, codec.width)
            self.frame_rate = float(stream.average_rate) if stream.average_rate else None
            self.lossy = codec.name not in _LOSSLESS
            count = self._count_frames(container, stream)
        with self._open() as container:
            self._set_size(count, *_upright(next(container.decode(video=0))).shape[:2])

    def _open(self) -> av.container.InputContainer:
        return av.open(f"file:{self.path}", "r", options=_OPTIONS)

    def _count_frames(self, container: av.container.InputContainer, stream: av.VideoStream) -> int:
        """The header's count includes frames that an edit has trimmed, or that an AVI's recorder dropped."""
        packets = [(p.dts or 0, p.is_discard, p.is_corrupt) for p in container.demux(stream) if p.size]
        stored = packets[-1][0] + 1 if packets and container.format.name == "avi" else len(packets)
        if stored < stream.frames or any(corrupt for _, _, corrupt in packets):
            raise DamagedError(
                self.path, f"is cut short, after {len(packets)} of {stream.frames} frames. Copy it again."
            )
        return sum(not discarded for _, discarded, _ in packets)

    def _decode(self) -> Iterator[np.ndarray]:
        with self._open() as container:
            yield from map(_upright, container.decode(video=0))


def _upright(frame: av.VideoFrame) -> np.ndarray:
    pixels = frame.to_ndarray(format="gray" if frame.format.name == "gray" else "rgb24")
    return np.rot90(pixels, round(frame.rotation / 90))
