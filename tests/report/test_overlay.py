import numpy as np

from bbrnet.data.frames import IGNORE
from bbrnet.report.overlay import overlay


def test_regions_are_tinted_the_boundary_is_yellow_and_the_rest_stays_grey():
    labels = np.array([[0, IGNORE, 1, 2, 3, 1]], np.uint8)
    picture = overlay(np.full((1, 6), 100, np.uint8), labels, np.arange(6)[None] == 5)[0]
    assert picture[:2].tolist() == [[100, 100, 100]] * 2
    assert picture[2:5].argmax(axis=1).tolist() == [0, 1, 2]
    assert picture[5].tolist() == [255, 230, 0]
