"""Screen an archive on a Dask cluster: python dask_archive.py FOLDER [SCHEDULER] > results.jsonl

Every worker needs cupdisc, and the folder at the same path. With no scheduler, it starts two
workers on this machine.
"""

import json
import sys
from pathlib import Path

from distributed import Client

from cupdisc import Screener
from cupdisc.folders import find_photos


def main(folder: str, scheduler: str | None = None) -> None:
    local = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    photos = find_photos([str(Path(folder).absolute())])
    with Client(scheduler) if scheduler else Client(**local) as client:
        threads = sum(client.nthreads().values())
        executor = client.get_executor(pure=False)
        for result in Screener(device="cpu").screen_many(photos, 4 * threads, executor):
            print(json.dumps(result.as_dict()), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:3])
