import numpy as np
import torch

from bbrnet.data.readers import open_image
from bbrnet.model.predictor import Predictor
from tests.model.greys import SHAPE, STRUCTURES, Greys, heart, save, version


class Headed(Greys):
    def forward(self, grey):
        return super().forward(grey)._replace(boundary=torch.where(grey == 160, 5.0, -5.0))


def test_the_boundary_is_the_heads_where_it_has_full_resolution(tmp_path):
    loaded = version()
    loaded.network = Headed(STRUCTURES, SHAPE)
    [[frame]] = Predictor(loaded, boundary=True).batches(open_image(save(tmp_path / "x.png", 80 * heart())))
    assert np.array_equal(frame.boundary, heart() == 2)
