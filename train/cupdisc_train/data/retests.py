"""Other photos of the same eye, on which a network should give the same answer."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from cupdisc_train.data.examples import Example


def with_retests(examples: Sequence[Example]) -> list[Example]:
    """Each with the next photo of its eye as its `retest`, if there is one."""
    eyes = defaultdict(list)
    for example in examples:
        if example.entry.eye_name:
            eyes[example.entry.eye_name].append(example)
    retests = {
        one.entry: other
        for photos in eyes.values()
        for one, other in zip(photos, photos[1:] + photos[:1], strict=True)
        if one is not other
    }
    return [
        replace(each, retest=retests[each.entry]) if each.entry in retests else each
        for each in examples
    ]
