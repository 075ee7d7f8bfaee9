"""Builds a run's model for a Cortex-M4, and predicts its test cases there, under qemu.

    python examples/cortex_m4/run.py [RUN] [--int8]

Without a run, it first trains a small network on the made-up `pulses`. It needs
gcc-arm-none-eabi, libnewlib-arm-none-eabi and qemu-system-arm.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import ntc
from ntc.run.store.data_source import same_data

HERE = Path(__file__).resolve().parent
SMALL = """
start = conv(8, 9, stride=2) -> relu -> maxpool(2) -> conv(8, 5) -> batchnorm -> relu
     -> concat(global_avg, global_max) -> dense(outputs)
train updates = 100
"""
COMPILER = "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16"
FLAGS = "-O3 -Wall -Wextra -Werror -nostartfiles --specs=nano.specs"
# The emulated clock then moves a nanosecond with each instruction. The timer ticks at 25 MHz.
QEMU = "qemu-system-arm -M mps2-an386 -nic none -display none -semihosting -icount shift=0"
INSTRUCTIONS_A_TICK = 40
RAM, STACK_AND_LIBRARY = 64 * 1024, 1200
CASES_ADDRESS, CASES_ROOM = 0x100000, 3 * 2**20 - 4


def call(command, *more, folder):
    done = subprocess.run([*command.split(), *more], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command.split()[0]} failed:\n{done.stderr}")
    return done


def build(files, input_in_ram, folder):
    """Gives the bytes of the whole program and of the model's data, as the linker placed them."""
    sources = files.save(folder), HERE / "main.c", "-I.", "-T", HERE / "board.ld", "-lm"
    call(
        f"{COMPILER} {FLAGS} -DINPUT_IN_RAM={input_in_ram:d} -o model.elf", *sources, folder=folder
    )
    text, data, bss = map(
        int, call("arm-none-eabi-size model.elf", folder=folder).stdout.split()[6:9]
    )
    rows = map(str.split, call("arm-none-eabi-nm -S model.elf", folder=folder).stdout.splitlines())
    sizes = {row[3]: int(row[1], 16) for row in rows if len(row) == 4}
    return {
        "ram": data + bss,
        "flash": text + data,
        "model ram": sizes["model_arena"] + sizes.get("model_spans", 0),
        "model flash": sizes["model_data"],
    }


def emulate(inputs, folder):
    """For each case, its outputs, its instructions and the deepest stack so far."""
    lines, batch = [], CASES_ROOM // inputs[0].nbytes
    for start in range(0, len(inputs), batch):
        part = inputs[start : start + batch]
        Path(folder, "cases").write_bytes(np.uint32(len(part)).tobytes() + part.tobytes())
        loader = f"loader,file=cases,addr={CASES_ADDRESS},force-raw=on"
        printed = call(f"{QEMU} -kernel model.elf -device {loader}", folder=folder).stderr
        lines += [line for line in printed.splitlines() if not line.startswith("qemu")]
    words = np.array([[int(word, 16) for word in line.split()] for line in lines], np.uint32)
    return (
        words[:, :-2].view(np.float32),
        INSTRUCTIONS_A_TICK * words[:, -2].astype(int),
        words[:, -1],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("run", nargs="?", type=Path)
    parser.add_argument("--int8", action="store_true", help="Store the matrices in 8 bits.")
    options = parser.parse_args()
    run = ntc.open_run(options.run) if options.run else ntc.train_architecture(SMALL, "pulses")
    cases = same_data(run.record, None).test
    if not len(cases) or any(each.dtype == object for each in cases.arguments):
        sys.exit("this example needs a run with test cases, and without columns of text")
    inputs = np.hstack([each.reshape(len(cases), -1) for each in cases.arguments], dtype=np.float32)
    files = run.model.export_c(int8=options.int8)
    input_in_ram = files.ram + inputs[0].nbytes + STACK_AND_LIBRARY <= RAM
    with TemporaryDirectory() as folder:
        size = build(files, input_in_ram, folder)
        found, instructions, stack = emulate(inputs, folder)

    model = run.model.in_8_bits() if options.int8 else run.model
    expected = model.task.predict(model.standalone, cases).reshape(found.shape)
    difference, place = np.abs(found - expected).max(), "RAM" if input_in_ram else "flash"
    print(f"The model's data: {size['model ram']:,} bytes of RAM, {size['model flash']:,} of flash")
    print(f"  as ntc gave it: {files.ram:,} and {files.flash:,}")
    print(f"The whole program: {size['ram']:,} bytes of RAM, {size['flash']:,} of flash")
    print(f"  The input of {inputs[0].nbytes:,} bytes is in {place}.")
    print(f"  It used {stack.max()} bytes of its stack of 1,024.")
    print(f"One prediction: {np.median(instructions):,.0f} instructions")
    print(f"On {len(cases):,} test cases, it differs from Python by at most {difference:.1e}.")
    if not difference <= 1e-4 * max(1, np.abs(expected).max()):
        sys.exit("that is too much")


if __name__ == "__main__":
    try:
        main()
    except ntc.InputError as failure:
        sys.exit(str(failure))
