"""A camera's own capture loop: python camera_loop.py CAMERA_NUMBER|VIDEO"""

import itertools
import sys
import time

import cv2

from cupdisc import EyeResult, Screener
from cupdisc.video import Watcher


def show(result: EyeResult) -> None:
    if result.status == "measured":
        print(f"{result.eye or 'unknown'} eye, ratio {result.vcdr:.2f}: {result.advice}")
    else:
        print(f"take it again: {result.reason}")


def main(source: str) -> None:
    live = source.isdecimal()
    camera = cv2.VideoCapture(int(source) if live else source)
    watcher, prompt = Watcher(Screener()), None
    for number in itertools.count():
        found, frame = camera.read()
        if not found:
            break
        seconds = time.monotonic() if live else number / camera.get(cv2.CAP_PROP_FPS)
        moment = watcher.feed(frame, seconds, layout="bgr")  # or "rgb", "bgra" or "nv12"
        for result in moment.results:
            show(result)
        if moment.guidance != prompt:
            prompt = moment.guidance
            print(f"viewfinder: {prompt}")
    for result in watcher.finish():
        show(result)


if __name__ == "__main__":
    main(sys.argv[1])
