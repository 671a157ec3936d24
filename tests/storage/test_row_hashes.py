"""An id has one hash in whatever type it comes, and no other id has that."""

import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drift_monitor.storage.rows.files import BatchRows
from drift_monitor.storage.rows.hashing import NO_KEY, hash_keys
from drift_monitor.tables.cells.faults import CellError

SALT = bytes(range(32))
UUID = uuid.UUID("a3bb189e-8bf9-3888-9912-ace4e6543002")


def hashed(values, kind=None):
    array = values if isinstance(values, pa.Array | np.ndarray) else pa.array(values, kind)
    return hash_keys(array, SALT).tolist()


def plainly(text):
    """The stored function, one id at a time in Python's integers."""

    def mix(bits):
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        return bits ^ bits >> 31

    first, second = (int.from_bytes(SALT[at : at + 8], "little") for at in (0, 8))
    data = text.encode()
    state = mix(len(data) + first)
    for at in range(0, len(data), 8):
        state = mix(state ^ int.from_bytes(data[at : at + 8], "little"))
    return (state + mix(state ^ second)) % 2**64


@given(st.lists(st.text("abXé7-_", min_size=1, max_size=30), min_size=2))
def test_the_hash_is_the_stored_function_of_the_text(ids):
    assert hashed(pa.array(ids)[1:]) == [plainly(one) for one in ids[1:]]


@pytest.mark.parametrize(
    "same",
    [
        pa.array([7, None, -12], pa.int8()),
        np.array([7.0, np.nan, -12.0]),
        pa.array([7, None, -12], pa.float32()),
        pa.array([" 7", "", "-12.00"], pa.large_string()),
        pa.array(["7.0", "NULL", "-12"], pa.string_view()),
        pa.array(["7", None, "-12"]).dictionary_encode(),
        pa.array([Decimal("7.00"), None, Decimal("-12.00")]),
        pa.array([b"7", None, b"-12"]),
    ],
)
def test_the_type_does_not_matter(same):
    assert hashed(same) == [plainly("7"), NO_KEY, plainly("-12")]


def test_a_uuid_is_its_text():
    expected = [NO_KEY, plainly(str(UUID))]
    assert hashed([None, str(UUID).upper()]) == expected
    for kind in (pa.uuid(), pa.binary(16), pa.binary()):
        assert hashed([None, UUID.bytes], kind) == expected


def test_other_ids_differ():
    assert len(set(hashed(["7", "007", "7.5", "a", "A", "a\0"]))) == 6
    large = [2**53, 2**53 + 1, 2**64 - 1]
    assert hashed(large, pa.uint64()) == [plainly(str(one)) for one in large]
    assert len(set(hashed(np.arange(300_000)))) == 300_000
    assert hash_keys(pa.array([7]), SALT[::-1])[0] != plainly("7")


@pytest.mark.parametrize(
    "ids", [np.array([1, 2.0**53]), np.array([1, 2**24], np.float32), ["1", "1.23457E+18"]]
)
def test_an_id_that_has_lost_digits_is_refused(ids):
    with pytest.raises(CellError) as caught:
        hashed(ids)
    assert (caught.value.row, "rounded" in caught.value.problem) == (1, True)


def test_a_row_takes_14_bytes_at_most_and_a_large_level_costs_no_digits():
    size = 20_000
    predictions = 1e12 + np.random.default_rng(0).normal(size=size)
    names = [str(number) for number in range(1001)]
    hashes = np.sort(hash_keys(np.arange(size), SALT))
    content = BatchRows(hashes, predictions, np.arange(size) % 1001, names).to_bytes()
    assert len(content) < 14 * size + 4000
    back = BatchRows.from_bytes(content)
    np.testing.assert_allclose(back.predictions, predictions, rtol=0, atol=1e-3)
    assert back.segments[1000] == 1000
