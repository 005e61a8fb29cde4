// What Renode's nRF52840 lacks. Offsets are those of the product specification.
using System;
using System.IO;
using Antmicro.Renode.Core;
using Antmicro.Renode.Peripherals.Bus;
using Antmicro.Renode.Peripherals.CPU;
using Antmicro.Renode.Peripherals.Timers;
using Antmicro.Renode.Peripherals.UART;

namespace Antmicro.Renode.Peripherals.Evoboard
{
    // Renode's own UARTE hangs on bulk input. This one hands over a waiting byte as soon as it is asked for.
    public class Uarte : UARTBase, IDoubleWordPeripheral, IKnownSize
    {
        public Uarte(IMachine machine) : base(machine) { bus = machine.GetSystemBus(this); }

        public GPIO IRQ { get; } = new GPIO();
        public long Size => 0x1000;
        public override Bits StopBits => Bits.One;
        public override Parity ParityBit => Parity.None;
        public override uint BaudRate => 1000000;

        public override void Reset()
        {
            base.Reset();
            lock(innerLock)
            {
                Array.Clear(words, 0, words.Length);
                receiving = false;
                IRQ.Unset();
            }
        }

        public uint ReadDoubleWord(long offset)
        {
            lock(innerLock) { return words[offset == EnableSet || offset == EnableClear ? Interrupts : offset]; }
        }

        public void WriteDoubleWord(long offset, uint value)
        {
            lock(innerLock)
            {
                switch(offset)
                {
                case StartRx: receiving = true; words[RxStarted] = 1; break;
                case StopRx: receiving = false; words[EndRx] = words[RxTimeout] = 1; break;
                case StartTx: Transmit(); break;
                case StopTx: words[TxStopped] = 1; break;
                case EnableSet: words[Interrupts] |= value; break;
                case EnableClear: words[Interrupts] &= ~value; break;
                default: words[offset] = value; break;
                }
                CharWritten();
            }
        }

        // As on silicon, what arrives while the peripheral is off is lost.
        protected override bool IsReceiveEnabled => words[Enable] != 0;

        protected override void QueueEmptied() { }

        protected override void CharWritten()
        {
            if(receiving && words[EndRx] == 0 && TryGetCharacter(out var character))
            {
                bus.WriteByte(words[RxPointer], character);
                receiving = false;
                words[EndRx] = words[RxAmount] = 1;
            }
            var pending = false;
            for(var bit = 0; bit < 32; bit++)
            {
                pending |= (words[Interrupts] >> bit & 1) != 0 && words[FirstEvent + 4 * bit] != 0;
            }
            IRQ.Set(pending);
        }

        private void Transmit()
        {
            for(uint i = 0; i < words[TxCount] && words[Enable] != 0; i++)
            {
                TransmitCharacter(bus.ReadByte(words[TxPointer] + i));
            }
            words[TxStarted] = words[EndTx] = words[TxStopped] = 1;
        }

        private const long StartRx = 0x0, StopRx = 0x4, StartTx = 0x8, StopTx = 0xC, FirstEvent = 0x100;
        private const long EndRx = 0x110, EndTx = 0x120, RxTimeout = 0x144, RxStarted = 0x14C, TxStarted = 0x150;
        private const long TxStopped = 0x158, Interrupts = 0x300, EnableSet = 0x304, EnableClear = 0x308;
        private const long Enable = 0x500, RxPointer = 0x534, RxAmount = 0x53C, TxPointer = 0x544, TxCount = 0x548;

        private readonly uint[] words = new uint[0x1000];
        private readonly IBusController bus;
        private bool receiving;
    }

    public class FlashController : IDoubleWordPeripheral, IKnownSize
    {
        public FlashController(IMachine machine) { bus = machine.GetSystemBus(this); }

        public long Size => 0x1000;
        public void Reset() { }
        public uint ReadDoubleWord(long offset) => offset == Ready || offset == ReadyNext ? 1u : 0u;

        public void WriteDoubleWord(long offset, uint value)
        {
            if(offset == ErasePage)
            {
                var erased = new byte[PageBytes];
                Array.Fill(erased, (byte)0xFF);
                bus.WriteBytes(erased, value);
            }
        }

        private const long Ready = 0x400, ReadyNext = 0x408, ErasePage = 0x508;
        private const int PageBytes = 4096;
        private readonly IBusController bus;
    }

    // No part of the chip. It adds a byte to the file `heartbeats` every 10 ms, from which the host reads the time.
    public class Heartbeat : IPeripheral
    {
        public Heartbeat(IMachine machine)
        {
            var timer = new LimitTimer(machine.ClockSource, 1000, this, "beat", limit: 10, enabled: true, eventEnabled: true);
            timer.LimitReached += () => File.AppendAllText("heartbeats", ".");
        }

        public void Reset() { }
    }

    // The DWT. It counts only once the firmware has enabled it.
    public class InstructionCounter : IDoubleWordPeripheral, IKnownSize
    {
        public InstructionCounter(CortexM cpu) { this.cpu = cpu; }

        public long Size => 0x1000;
        public void Reset() { control = 0; }
        public uint ReadDoubleWord(long offset) => offset == 0 ? control : (uint)cpu.ExecutedInstructions * (control & 1);
        public void WriteDoubleWord(long offset, uint value) { control = offset == 0 ? value : control; }

        private readonly CortexM cpu;
        private uint control;
    }

    // A GPIO port that writes each change of its outputs, with the instruction count, to marker.log.
    public class MarkerPort : IDoubleWordPeripheral, IKnownSize
    {
        public MarkerPort(CortexM cpu) { this.cpu = cpu; }

        public long Size => 0x300;
        public void Reset() { outputs = 0; }
        public uint ReadDoubleWord(long offset) => 0;

        public void WriteDoubleWord(long offset, uint value)
        {
            var before = outputs;
            outputs = offset == OutputSet ? outputs | value : offset == OutputClear ? outputs & ~value : outputs;
            if(outputs != before)
            {
                File.AppendAllText("marker.log", $"{outputs} {cpu.ExecutedInstructions}\n");
            }
        }

        private const long OutputSet = 0x8, OutputClear = 0xC;
        private readonly CortexM cpu;
        private uint outputs;
    }
}
