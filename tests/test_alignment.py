"""The virtual board's charge for unaligned accesses, against a slow count that watches every instruction."""

from dataclasses import replace

import capstone
import pytest
import unicorn
from unicorn import arm_const

from benchmarks.model_builder import ModelBuilder
from codegen.tflite_writer import serialise_graph
from host.board.client import Runner
from host.board.specs import board_spec
from host.board.virtual import clock
from host.board.virtual.alignment import unaligned_cycles
from host.board.virtual.machine import VirtualMachine
from host.board.virtual.timing import disassemble
from host.measuring.deployment import deploy

SIZES = {"ldr": 4, "str": 4, "ldrh": 2, "ldrsh": 2, "strh": 2}


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("0868", {("r1",): [0, 2, 1, 2]}),  # ldr r0, [r1]
        ("0880", {("r1",): [0, 1, 0, 1]}),  # strh r0, [r1]
        ("0878", {}),  # ldrb r0, [r1]
        ("8858", {("r1", "r2"): [0, 2, 1, 2]}),  # ldr r0, [r1, r2]
        ("4a1c1068", {("r1",): [2, 1, 2, 0]}),  # adds r2, r1, #1; ldr r0, [r2]
        ("51f8060b0868", {("r1",): [1, 4, 1, 4]}),  # ldr r0, [r1], #6; ldr r0, [r1]
        ("00990868", {(0,): [0, 2, 1, 2]}),  # ldr r1, [sp]; ldr r0, [r1]
    ],
)
def test_addresses_are_followed_back_to_the_start_of_the_block(code, expected):
    assert unaligned_cycles(disassemble(bytes.fromhex(code))) == expected


def watched_cycles(machine, runner):
    disassembler = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB)
    disassembler.detail = True
    extras = []

    def watch(cpu, address, size_bytes, _):
        def value(register):
            return cpu.reg_read(getattr(arm_const, f"UC_ARM_REG_{line.reg_name(register).upper()}")) if register else 0

        (line,) = disassembler.disasm(cpu.mem_read(address, size_bytes), address)
        size = SIZES.get(line.mnemonic.removesuffix(".w"))
        if size and "pc" not in line.op_str:
            operand = line.operands[1]
            offset = 0 if "], " in line.op_str else operand.mem.disp + (value(operand.mem.index) << operand.shift.value)
            remainder = (value(operand.mem.base) + offset) % size
            if remainder:
                extras.append(2 if size == 4 and remainder % 2 else 1)

    store = machine.board.flash_bytes - machine.board.store_bytes
    machine._cpu.hook_add(unicorn.UC_HOOK_CODE, watch, begin=store, end=machine.board.flash_bytes)
    machine._cpu.ctl_flush_tb()
    runner.run()
    return sum(extras)


def counted_cycles(runner, model):
    runner.upload(model.image)
    runner.load("compiled")
    return runner.run().window_cycles[0]


@pytest.mark.parametrize(("channels", "kernel"), [(7, (1, 1)), (10, (3, 1)), (5, (3, 3))])
def test_odd_channels_are_charged_what_their_accesses_cost(monkeypatch, channels, kernel):
    builder = ModelBuilder(0)
    builder.dense(builder.convolution(builder.input(1, 6, 4, channels), channels, kernel), 3)
    board = board_spec("nrf52840dk")
    machine = VirtualMachine(replace(board, simulation=replace(board.simulation, cache_miss_wait_cycles=0)))
    runner = Runner(machine)
    model = deploy(serialise_graph(builder.graph()), "compiled", runner.identity)
    charged = counted_cycles(runner, model)
    monkeypatch.setattr(clock, "unaligned_cycles", lambda block: {})
    charged -= counted_cycles(runner, model)
    watched = watched_cycles(machine, runner)
    assert watched > 0
    assert 0.8 * watched <= charged <= watched
