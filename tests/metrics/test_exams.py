import pytest

from bbrnet.metrics.exams import exam_name, phase_in, view_in


@pytest.mark.parametrize(
    ("text", "view", "phase", "name"),
    [
        ("patient0001_2CH_ED", "2CH", "ED", "patient0001"),
        ("p4_a4c_half_sequence", "4CH", "", "p4_half_sequence"),
        ("Apical 4-chamber end-systole", "4CH", "ES", ""),
        ("cropped_images_24ch_0X4C1", "", "", "cropped_images_24ch_0X4C1"),
    ],
)
def test_views_and_phases_are_found_only_as_whole_words(text, view, phase, name):
    assert (view_in(text), phase_in(text), exam_name(text)) == (view, phase, name)
