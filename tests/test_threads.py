import numpy as np
import pytest

from facesieve.images import pyramid
from facesieve.threads import even_parts, mapper_for


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_mapper_keeps_order_and_passes_errors_on(threads):
    assert list(mapper_for(threads)(abs, list(range(0, -50, -1)))) == list(range(50))
    for bad in (0, 1, 49):
        with pytest.raises(ZeroDivisionError):
            list(mapper_for(threads)(lambda number: 1 / number, [number - bad for number in range(50)]))


def test_even_parts_cover_everything_once():
    for count, most in np.random.default_rng(0).integers(1, 200, (100, 2)).tolist():
        parts = [list(range(count))[part] for part in even_parts(count, most)]
        assert [item for part in parts for item in part] == list(range(count))
        assert max(map(len, parts)) <= most and (len(parts) == 1 or len(parts) % 2 == 0)


def test_halving_in_bands_equals_halving_at_once(photo, monkeypatch):
    whole = pyramid.halve(photo[:501, :333])
    monkeypatch.setattr(pyramid, "_MOST_AT_ONCE", 3000)
    np.testing.assert_array_equal(pyramid.halve(photo[:501, :333], mapper_for(2)), whole)
