"""Viewfinder clips made from a still photo: drift, a focus sweep, blinks and noise."""

import math

import cv2
import numpy as np

RATE = 30


def clip(pixels, disc, count=60, size=(480, 360), radius=40, blinks=(), sharpest=None, seed=0):
    """RGB frames. Blur grows with the distance from the frame `sharpest`, if one is given."""
    rng, zoom = np.random.default_rng(seed), radius / (disc.major / 2)
    scaled = cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    noise = rng.normal(0, 3, (size[1] + 32, size[0], 3)).astype(np.int8)
    for number in range(count):
        drift = radius * np.array([math.sin(number / 17), 0.6 * math.cos(number / 11)])
        centre = disc.x * zoom, disc.y * zoom
        move = cv2.getRotationMatrix2D(centre, 2 * math.sin(number / 9), 1)
        move[:, 2] += np.array(size) / 2 - centre + drift
        frame = cv2.warpAffine(scaled, move, size)
        if sharpest is not None and number != sharpest:
            frame = cv2.GaussianBlur(
                frame, (0, 0), radius * min(0.004 * abs(number - sharpest), 0.2)
            )
        if number in blinks:
            frame[:] = (60, 35, 25)
        yield cv2.add(frame, noise[rng.integers(32) :][: size[1]], dtype=cv2.CV_8U)


def write_video(path, frames):
    writer = None
    for frame in frames:
        codec = cv2.VideoWriter.fourcc(*"MJPG")
        writer = writer or cv2.VideoWriter(str(path), codec, RATE, frame.shape[1::-1])
        writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
    writer.release()
    return path
