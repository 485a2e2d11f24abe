"""Frames into a GIF or an MP4."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path

import numpy as np

from rl_node.errors import Refused

FRAME_RATE = 10.0  # Hz, roughly
MAX_FRAMES = 600  # of one episode


@dataclass(frozen=True)
class Film:
    frames: list[np.ndarray]
    frame_seconds: float = 1 / FRAME_RATE

    @classmethod
    def side_by_side(cls, films: Sequence["Film"], labels: Sequence[str]) -> "Film":
        """A film that ends early stays on its last frame."""
        from PIL import Image, ImageDraw

        height = max(len(film.frames[0]) for film in films)

        def panel(film: Film, index: int, label: str) -> np.ndarray:
            frame = Image.fromarray(film.frames[min(index, len(film.frames) - 1)])
            image = frame.crop((0, 0, frame.width, height))
            ImageDraw.Draw(image).text((8, 6), label, "black", font_size=16, stroke_width=2, stroke_fill="white")
            return np.asarray(image)

        indices = range(max(len(film.frames) for film in films))
        rows = [[panel(film, index, label) for film, label in zip(films, labels, strict=True)] for index in indices]
        return cls([np.hstack(row) for row in rows], films[0].frame_seconds)

    def encoded(self, suffix: str = ".gif") -> bytes:
        import imageio.v3 as imageio
        from PIL import Image

        if suffix.lower() == ".mp4":
            options = {"fps": 1 / self.frame_seconds, "macro_block_size": 2}
            return imageio.imwrite("<bytes>", self.frames, extension=".mp4", plugin="FFMPEG", **options)  # type: ignore[call-overload]
        # One palette for all frames is many times quicker, and lets the file hold only what changes.
        palette = Image.fromarray(np.vstack(self.frames[:: max(len(self.frames) // 4, 1)])).quantize(255)
        first, *others = (Image.fromarray(f).quantize(palette=palette, dither=Image.Dither.NONE) for f in self.frames)
        file = BytesIO()
        first.save(file, "GIF", save_all=True, append_images=others, duration=1000 * self.frame_seconds, loop=0)
        return file.getvalue()


def check_film_path(path: Path) -> None:
    if path.suffix.lower() not in (".gif", ".mp4"):
        raise Refused(f"{path} must end in .gif or .mp4")
    if path.suffix.lower() == ".mp4" and not find_spec("imageio_ffmpeg"):
        raise Refused("an MP4 needs rl_node's `video` extra (imageio-ffmpeg); a GIF needs nothing")
