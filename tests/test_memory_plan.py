import itertools

from hypothesis import given, settings
from hypothesis import strategies as st

from codegen.memory_plan import Buffer, Overlap, arena_bytes, plan_memory


@settings(max_examples=300)
@given(
    st.lists(
        st.tuples(
            st.integers(1, 200), st.integers(1, 3), st.none() | st.builds(Overlap, st.integers(0, 90), st.booleans())
        ),
        min_size=1,
        max_size=12,
    )
)
def test_live_buffers_overlap_only_as_promised(specs):
    buffers = [Buffer(size, step, step + lifetime) for step, (size, lifetime, _) in enumerate(specs)]
    for (before, after), (_, _, overlap) in zip(itertools.pairwise(buffers), specs, strict=False):
        if overlap and before.last_step == after.first_step:
            after.may_overwrite[before] = overlap
    offsets = plan_memory(buffers)
    assert all(offset >= 0 and offset % 4 == 0 for offset in offsets.values())
    for a, b in itertools.combinations(buffers, 2):
        lead = offsets[a] - offsets[b]
        if b.first_step <= a.last_step and -a.size_bytes < lead < b.size_bytes:
            overlap = b.may_overwrite[a]
            assert overlap.lead_bytes <= lead
            assert not overlap.exactly or lead < overlap.lead_bytes + 4


def test_a_chain_in_place_needs_one_buffer():
    buffers = [Buffer(1000, step, step + 1) for step in range(5)]
    for before, after in itertools.pairwise(buffers):
        after.may_overwrite[before] = Overlap()
    assert arena_bytes(plan_memory(buffers)) == 1000
