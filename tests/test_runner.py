"""The runner's conformance suite, for the virtual board, Renode and silicon."""

import struct
import zlib

import cbor2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codegen.blob import HEADER
from codegen.graph import ModelError
from host.board import protocol
from host.board.client import ModelLostError, Runner
from host.board.protocol import Command, Status
from host.measuring.deployment import deploy
from host.measuring.session import measure
from host.records.errors import HardwareError
from tests.support import small_model

UNDEFINED_INSTRUCTION, ENDLESS_LOOP = b"\x00\xde", b"\xfe\xe7"
RETURN_IF_NO_LAYERS = struct.pack("<3H", 0x429A, 0xBF08, 0x4770)  # cmp r2, r3; it eq; bx lr


@pytest.fixture(params=["virtual", "renode", "silicon"])
def board(request):
    return request.getfixturevalue(f"{request.param}_board")


def replies_to(board, raw):
    link, reader, replies = board.runner.link, protocol.FrameReader(), []
    link.write(raw)
    while received := link.read(0.1 if replies else 3):
        replies += reader.feed(received)
    return replies


def works(board, engine="compiled", **options):
    return measure(board, deploy(small_model(), engine, board.runner.identity, **options)).matches_reference


def test_it_names_itself(board):
    identity = board.runner.identity
    assert (identity.board, identity.clock_hz) == (board.spec.name, board.spec.clock_hz)
    assert (identity.arena_bytes, identity.store_bytes + 16) == (board.spec.arena_bytes, board.spec.store_bytes)


@pytest.mark.parametrize("in_ram", [False, True])
def test_models_follow_each_other_without_reflashing(board, in_ram):
    for engine in board.runner.identity.engines:
        for seed in range(2):
            model = deploy(small_model(seed, 6 + seed), engine, board.runner.identity, in_ram=in_ram)
            result = measure(board, model)
            assert result.matches_reference
            assert sum(layer.cycles for layer in result.layers) == pytest.approx(result.cycles, rel=0.1)


def test_a_window_holds_its_repeats(board):
    assert works(board)
    single, batched = board.runner.run(), board.runner.run(windows=3, repeats=4)
    assert batched.window_cycles == pytest.approx([4 * single.window_cycles[0]] * 3, rel=0.05)
    assert 0 < single.stack_bytes < 1024


def test_energy_agrees_between_measurements(board):
    if board.kit is None:
        pytest.skip("this board has no PPK2")
    first, second = (measure(board, deploy(small_model(), "compiled", board.runner.identity)) for _ in range(2))
    assert first.energy_mj == pytest.approx(second.energy_mj, rel=0.03)
    assert 1 < 1000 * first.energy_mj / first.latency_ms < 150  # milliwatts


def test_bad_frames_get_an_error_reply(board):
    good = protocol.frame(cbor2.dumps([protocol.PROTOCOL_VERSION, 5, Command.HELLO]))
    for raw in (good[:2] + b"\x55" + good[3:], good[:3] + good[4:], protocol.frame(bytes(2500))):
        assert [reply[2] for reply in replies_to(board, raw)] == [Status.BAD_FRAME]
    assert [reply[2] for reply in replies_to(board, b"AT+GCAP\r" + good)] == [Status.BAD_FRAME, Status.OK]


def test_another_protocol_version_is_named(board):
    (reply,) = replies_to(board, protocol.frame(cbor2.dumps([99, 6, Command.HELLO])))
    assert reply[:3] == [protocol.PROTOCOL_VERSION, 6, Status.BAD_VERSION]


def test_a_model_that_is_too_large_is_refused(board):
    for in_ram in (0, 1):
        with pytest.raises(ModelError, match="too large"):
            board.runner.request(Command.BEGIN, 2**32 - 16, 0, in_ram)
    image = bytearray(deploy(small_model(), "compiled", board.runner.identity).image)
    image[12:16] = struct.pack("<I", 1 << 30)
    board.runner.upload(bytes(image))
    with pytest.raises(ModelError, match="more RAM"):
        board.runner.load("compiled")
    assert works(board)


def test_an_interrupted_or_corrupt_upload_never_runs(board):
    assert works(board)
    board.runner.request(Command.BEGIN, 64, zlib.crc32(bytes(64)), 0)
    for chunk in (bytes(32), b"\1" * 32):
        board.runner.request(Command.CHUNK, 32 * chunk[0], chunk)
        with pytest.raises(ModelLostError):
            board.runner.load("compiled")
        with pytest.raises(ModelLostError):
            board.runner.run()


def test_tensors_cannot_be_overrun(board):
    assert works(board)
    for attempt in (
        lambda: board.runner.write_input(0, bytes(190)),
        lambda: board.runner.write_input(1, b"x"),
        lambda: board.runner.read_output(0, 6),
        lambda: board.runner.read_arena(2**32 - 2, 4),
    ):
        with pytest.raises(HardwareError, match="BAD_REQUEST"):
            attempt()


@pytest.mark.parametrize(("code", "message"), [(UNDEFINED_INSTRUCTION, "faulted"), (ENDLESS_LOOP, "did not finish")])
def test_a_model_that_faults_or_hangs_is_reported_and_survived(board, code, message):
    image = bytearray(deploy(small_model(), "compiled", board.runner.identity).image)
    entry = HEADER.unpack_from(image)[1]
    image[entry : entry + 8] = RETURN_IF_NO_LAYERS + code
    board.runner.upload(bytes(image))
    board.runner.load("compiled")
    with pytest.raises(ModelError, match=message):
        board.runner.run(timeout_ms=50)
    assert works(board)


fields = st.integers(0, 9) | st.integers(-1, 2**33) | st.binary(max_size=40) | st.text(max_size=3) | st.lists(st.none())
requests = st.lists(fields, max_size=6).map(lambda rest: cbor2.dumps([protocol.PROTOCOL_VERSION, 1, *rest]))


@settings(max_examples=500)
@given(st.binary(max_size=300) | (requests | st.binary(max_size=60)).map(protocol.frame))
def test_no_bytes_bring_the_runner_down(virtual_board, raw):
    replies = replies_to(virtual_board, raw + protocol.END)
    assert all(reply[2] != Status.RESTARTED for reply in replies)
    assert Runner(virtual_board.runner.link).identity == virtual_board.runner.identity


@given(st.lists(st.binary(max_size=80) | st.just(b"\xc0\xdb\xdc\xdb\xdd"), max_size=5), st.integers(1, 50))
def test_frames_survive_any_fragmentation(contents, piece_bytes):
    messages = [[1, 2, 3, content] for content in contents]
    stream, reader = b"".join(protocol.frame(cbor2.dumps(message)) for message in messages), protocol.FrameReader()
    assert [
        m for at in range(0, len(stream), piece_bytes) for m in reader.feed(stream[at : at + piece_bytes])
    ] == messages
