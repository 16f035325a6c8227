"""A stable MSD radix sort for kernels. It allocates nothing and takes linear time in practice."""

from typing import NamedTuple

import numpy as np

from treelearn.runtime.jit import i64, jit_internal

MAX_BUCKETS = 4096
MAX_INSERTION_SORT_LENGTH = 24


class SortBuffers(NamedTuple):
    """Preallocated buffers for `radix_sort`, which sorts ``values`` and applies the same permutation to ``items``."""

    values: np.ndarray
    value_bits: np.ndarray  # An int64 view of ``values``.
    items: np.ndarray
    scratch_bits: np.ndarray
    scratch_items: np.ndarray
    buckets: np.ndarray  # The size of each bucket, and then its write offset.
    range_stack: np.ndarray  # The start and stop of each range that is not sorted yet.


def allocate_sort_buffers(capacity: int) -> SortBuffers:
    """Allocate the buffers to sort up to ``capacity`` values."""
    values = np.empty(capacity)
    return SortBuffers(
        values=values,
        value_bits=values.view(np.int64),
        items=np.empty(capacity, np.uint32),
        scratch_bits=np.empty(capacity, np.int64),
        scratch_items=np.empty(capacity, np.uint32),
        buckets=np.empty(MAX_BUCKETS + 1, np.uint32),
        range_stack=np.empty((capacity // MAX_INSERTION_SORT_LENGTH + 1, 2), np.int64),
    )


@jit_internal
def _to_sort_key(bits: int) -> int:
    """Map the bit pattern of a float64 to a signed integer with the same ordering."""
    return bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)


@jit_internal
def radix_sort(buffers: SortBuffers, length: int) -> None:
    """Sort ``buffers.values[:length]``, which must not contain NaN, together with ``buffers.items``."""
    values, bits, items, scratch_bits, scratch_items, buckets, range_stack = buffers
    range_stack[0, 0], range_stack[0, 1] = 0, length
    stack_size = int(length > MAX_INSERTION_SORT_LENGTH)
    while stack_size:
        stack_size -= 1
        start, stop = range_stack[stack_size, 0], range_stack[stack_size, 1]
        min_key = max_key = _to_sort_key(bits[start])
        for i in range(start, stop):
            scratch_bits[i], scratch_items[i] = bits[i], items[i]
            min_key, max_key = min(min_key, _to_sort_key(bits[i])), max(max_key, _to_sort_key(bits[i]))
        if min_key == max_key:
            continue
        key_range = np.uint64(max_key - min_key)
        shift = np.uint64(0)
        while key_range >> shift >= min(MAX_BUCKETS, 2 * (stop - start)):
            shift += np.uint64(1)
        n_buckets = i64(key_range >> shift) + 1
        for bucket in range(n_buckets):
            buckets[bucket] = 0
        for i in range(start, stop):
            buckets[np.uint64(_to_sort_key(bits[i]) - min_key) >> shift] += 1
        offset = start
        for bucket in range(n_buckets):
            bucket_size = buckets[bucket]
            buckets[bucket] = offset
            if bucket_size > MAX_INSERTION_SORT_LENGTH:
                range_stack[stack_size, 0], range_stack[stack_size, 1] = offset, offset + bucket_size
                stack_size += 1
            offset += bucket_size
        for i in range(start, stop):
            digit = np.uint64(_to_sort_key(scratch_bits[i]) - min_key) >> shift
            bits[buckets[digit]], items[buckets[digit]] = scratch_bits[i], scratch_items[i]
            buckets[digit] += 1
    for i in range(1, length):  # Only short ranges are still unsorted, so insertion sort takes linear time.
        value, item = values[i], items[i]
        j = i
        while j > 0 and values[j - 1] > value:
            values[j], items[j] = values[j - 1], items[j - 1]
            j -= 1
        values[j], items[j] = value, item
