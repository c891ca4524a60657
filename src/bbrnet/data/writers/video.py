"""RGB frames as an MP4 file that browsers and slides play."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from bbrnet.data.readers import Clip
from bbrnet.data.writers import Write

_FRAME_RATE = 25
_SLOWEST, _FASTEST = 1, 1000


@contextmanager
def write_video(clip: Clip, path: Path) -> Iterator[Write]:
    rate = Fraction(min(max(clip.frame_rate or _FRAME_RATE, _SLOWEST), _FASTEST)).limit_denominator(1001)
    rows, columns = clip.shape
    # Given a name, FFmpeg would look for a protocol in it.
    with path.open("wb") as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("h264", rate, {"crf": "18", "preset": "veryfast"})
        codec = stream.codec_context
        codec.height, codec.width = rows + rows % 2, columns + columns % 2  # It needs even sides.
        codec.pix_fmt = "yuv420p"

        def write(frame: np.ndarray) -> None:
            even = np.pad(frame, ((0, rows % 2), (0, columns % 2), (0, 0)))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(even, "rgb24")))

        yield write
        container.mux(stream.encode())
