import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cupdisc.bundle import open_bundle
from cupdisc.geometry.sampling import Frame, View, sample, shrink
from cupdisc.geometry.shapes import Circle
from cupdisc.inputs.photo import read_photo
from support.reference import reference_view

VIEWS = [*map(open_bundle().view, open_bundle().networks), View(7, 1.2, angles=13, wrap=2)]
POLAR = VIEWS[2]


def look(frame, view, circle):
    return sample(shrink(frame, circle, view.reach, view.spacing), view, circle.placement).astype(
        float
    )


@given(
    view=st.sampled_from(VIEWS),
    x=st.floats(-300, 1000),
    y=st.floats(-300, 900),
    radius=st.floats(5, 700),
)
def test_matches_float64_inside_and_outside_the_frame(retina, view, x, y, radius):
    pixels = retina[400:1001, :703]
    expected = reference_view(pixels, view, x, y, radius, view.spacing).transpose(1, 2, 0)
    errors = abs(look(Frame(pixels), view, Circle(x, y, radius)) - expected)
    assert errors.mean() < 1.5  # each halving rounds to a grey level
    assert errors.max() < 4


def test_detail_finer_than_the_view_does_not_alias():
    stripes = np.zeros((900, 900, 3), np.uint8)
    stripes[:, ::2] = 200
    assert abs(look(Frame(stripes), POLAR, Circle(450.3, 449.1, 173)) - 100).max() <= 1


def test_a_reduced_decode_gives_the_full_frames_view(retina):
    data = cv2.imencode(".jpg", cv2.resize(retina[..., ::-1], (3001, 2900)))[1].tobytes()
    photo, disc = read_photo(data), Circle(480, 1330, 190)
    assert photo.frame.scale == 4
    assert abs(look(photo.frame, POLAR, disc) - look(photo.at_scale(1), POLAR, disc)).mean() < 0.8


def test_sparse_taps_take_the_nearest_pixels(retina):
    frame, view = Frame(cv2.resize(retina, (3001, 2900))), VIEWS[0]
    whole = frame.surround
    expected = reference_view(frame.pixels, view, whole.x, whole.y, whole.radius, 0)
    assert np.nanmean(abs(sample(frame, view, whole.placement) - expected.transpose(1, 2, 0))) < 0.5
