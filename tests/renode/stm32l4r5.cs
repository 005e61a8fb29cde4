// What Renode lacks of the STM32L4R5. Offsets and bits are those of ST's header, stm32l4r5xx.h.
using System;
using Antmicro.Renode.Core;
using Antmicro.Renode.Peripherals.Bus;

namespace Antmicro.Renode.Peripherals.Evoboard
{
    // Each oscillator is ready as soon as it is on.
    public class Stm32Clocks : IDoubleWordPeripheral, IKnownSize
    {
        public long Size => 0x400;
        public void Reset() { Array.Clear(words, 0, words.Length); }
        public uint ReadDoubleWord(long offset) => words[offset];

        public void WriteDoubleWord(long offset, uint value)
        {
            switch(offset)
            {
            case Control:
                value = Mirror(value, from: 0, to: 1); // MSI
                value = Mirror(value, from: 8, to: 10); // HSI
                value = Mirror(value, from: 24, to: 25); // PLL
                break;
            case Configuration:
                value = Mirror(Mirror(value, from: 0, to: 2), from: 1, to: 3); // the system clock's source
                break;
            case SlowOscillator:
            case UsbOscillator:
                value = Mirror(value, from: 0, to: 1);
                break;
            }
            words[offset] = value;
        }

        private static uint Mirror(uint value, int from, int to) => value & ~(1u << to) | (value >> from & 1) << to;

        private const long Control = 0x0, Configuration = 0x8, SlowOscillator = 0x94, UsbOscillator = 0x98;
        private readonly uint[] words = new uint[0x400];
    }

    // Two banks of 4 kB pages, as the chip leaves the factory. It is never locked or busy.
    public class Stm32Flash : IDoubleWordPeripheral, IKnownSize
    {
        public Stm32Flash(IMachine machine) { bus = machine.GetSystemBus(this); }

        public long Size => 0x400;
        public void Reset() { Array.Clear(words, 0, words.Length); }
        public uint ReadDoubleWord(long offset) => offset == Options ? DualBank : words[offset];

        public void WriteDoubleWord(long offset, uint value)
        {
            if(offset == Control && (value & Start) != 0)
            {
                var erased = new byte[PageBytes];
                Array.Fill(erased, (byte)0xFF);
                var page = value >> 3 & 0x1FF; // with the bank as its top bit
                bus.WriteBytes(erased, FlashAddress + page * PageBytes);
            }
            if(offset == Control)
            {
                words[offset] = value & ~(Start | Lock);
            }
            if(offset == Access)
            {
                words[offset] = value;
            }
        }

        private const long Access = 0x0, Control = 0x14, Options = 0x20;
        private const uint Start = 1u << 16, Lock = 1u << 31, DualBank = 1u << 22;
        private const uint FlashAddress = 0x08000000, PageBytes = 4096;
        private readonly uint[] words = new uint[0x400];
        private readonly IBusController bus;
    }
}
