"""An episode as an animated WebP, which any browser plays."""

import io
import math
import os
import sys
from ctypes.util import find_library

from tercet_evolve.environment.task import Array

SECONDS, MOST_FPS, MOST_PIXELS = 10, 20, 360  # the last along either side


class Video:
    """Keeps every few of the environment's pictures, so that it plays in real time."""

    def __init__(self, fps: float) -> None:
        self._every = math.ceil(fps / MOST_FPS)
        self.steps, self._frame_ms = round(SECONDS * fps), round(1000 * self._every / fps)
        self._frames: list[Array] = []
        _allow_for_no_screen()

    def wants(self, step: int) -> bool:
        return step % self._every == 0

    def add(self, picture: Array) -> None:
        self._frames.append(picture)

    def webp(self) -> bytes:
        from PIL import Image

        frames = [Image.fromarray(frame) for frame in self._frames]
        for frame in frames:
            frame.thumbnail((MOST_PIXELS, MOST_PIXELS))
        frames[0].save(
            file := io.BytesIO(), "WEBP", append_images=frames[1:], duration=self._frame_ms, method=0
        )
        return file.getvalue()


def _allow_for_no_screen() -> None:
    """Gymnasium would try GLFW first, which then ends the process."""
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        os.environ.setdefault("MUJOCO_GL", "egl" if find_library("EGL") else "osmesa")
