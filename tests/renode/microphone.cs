// The nRF52840's PDM, which hears sound.raw (16-bit little-endian) and then silence. Renode's own model fills a
// buffer at the moment it starts, so a program that is too slow would go unnoticed.
using System;
using System.IO;
using Antmicro.Renode.Core;
using Antmicro.Renode.Peripherals.Bus;
using Antmicro.Renode.Peripherals.Timers;

namespace Antmicro.Renode.Peripherals.Evoboard
{
    public class Microphone : IDoubleWordPeripheral, IKnownSize
    {
        public Microphone(IMachine machine)
        {
            bus = machine.GetSystemBus(this);
            sound = File.ReadAllBytes("sound.raw");
            timer = new LimitTimer(machine.ClockSource, SourceHz, this, "buffer", eventEnabled: true);
            timer.LimitReached += FinishBuffer;
        }

        public GPIO IRQ { get; } = new GPIO();
        public long Size => 0x1000;
        public void Reset() { timer.Enabled = false; }

        public uint ReadDoubleWord(long offset)
        {
            return words[offset == EnableSet || offset == EnableClear ? Interrupts : offset];
        }

        public void WriteDoubleWord(long offset, uint value)
        {
            switch(offset)
            {
            case Start: StartSampling(); break;
            case Stop: timer.Enabled = false; words[Stopped] = 1; break;
            case EnableSet: words[Interrupts] |= value; break;
            case EnableClear: words[Interrupts] &= ~value; break;
            default: words[offset] = value; break;
            }
            UpdateInterrupt();
        }

        private void StartSampling()
        {
            var clockDivider = (1UL << 32) / words[ClockControl];
            var ticksPerSample = clockDivider * (words[Ratio] == 1 ? 80UL : 64UL);
            File.WriteAllText("sample_rate_hz.txt", (SourceHz / ticksPerSample).ToString());
            timer.Limit = ticksPerSample * words[SampleCount];
            timer.Value = timer.Limit;
            timer.Enabled = true;
            StartBuffer();
        }

        // The pointer is double-buffered: after STARTED, the program may set the next one.
        private void StartBuffer()
        {
            bufferAddress = words[SamplePointer];
            words[Started] = 1;
        }

        private void FinishBuffer()
        {
            var buffer = new byte[2 * words[SampleCount]];
            var heardNow = Math.Min(buffer.Length, sound.Length - heardBytes);
            Array.Copy(sound, heardBytes, buffer, 0, heardNow);
            heardBytes += heardNow;
            bus.WriteBytes(buffer, bufferAddress);
            words[End] = 1;
            StartBuffer();
            UpdateInterrupt();
        }

        private void UpdateInterrupt()
        {
            var events = words[Started] | words[Stopped] << 1 | words[End] << 2;
            IRQ.Set((events & words[Interrupts]) != 0);
        }

        private const int SourceHz = 32000000;
        private const long Start = 0x0, Stop = 0x4, Started = 0x100, Stopped = 0x104, End = 0x108;
        private const long Interrupts = 0x300, EnableSet = 0x304, EnableClear = 0x308;
        private const long ClockControl = 0x504, Ratio = 0x520, SamplePointer = 0x560, SampleCount = 0x564;

        private readonly uint[] words = new uint[0x1000];
        private readonly IBusController bus;
        private readonly LimitTimer timer;
        private readonly byte[] sound;
        private uint bufferAddress;
        private int heardBytes;
    }
}
