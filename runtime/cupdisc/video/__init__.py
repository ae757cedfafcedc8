"""A viewfinder: guidance for each frame, and a result for each eye."""

from cupdisc.video.sources import watch
from cupdisc.video.watcher import Moment, Watcher

__all__ = ["Moment", "Watcher", "watch"]
