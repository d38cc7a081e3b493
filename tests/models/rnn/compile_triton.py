"""Compiles what a penalty launches, for a GPU that is not there, and prints what each binary uses.

It runs as a program, since Triton cannot compile in a process that interprets.
Its arguments are like: lstm float32 ieee 80,90 64,128 1,16, of which the last three are the compute
capabilities, the hidden sizes and the rows for each program.
"""

import itertools
import json
import re
import subprocess
import sys
import tempfile

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.runtime.jit import create_function_from_signature

from seqwgan.models.rnn._backends import self_check
from seqwgan.models.rnn._backends.triton import kernels
from seqwgan.models.rnn._backends.triton.sweeps import TritonSweeps


def compile_as_launched(kernel, target, arguments):
    """Specialised to its arguments by Triton's own rules, as in `JITFunction.run`."""
    backend = make_backend(target)
    bind = create_function_from_signature(kernel.signature, kernel.params, backend)
    options, signature, constants, attributes = kernel._pack_args(
        backend, arguments, *bind(**arguments)
    )
    source = ASTSource(kernel, signature, constants, attributes)
    return triton.compile(source, target=target, options=options.__dict__)


def resources(binary):
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(binary.asm["cubin"])
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name]
        usage = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    counts = {key: int(value) for key, value in re.findall(r"(REG|STACK|LOCAL):(\d+)", usage)}
    ptx = binary.asm["ptx"]
    return {
        "hash": binary.hash,
        "shared": binary.metadata.shared,
        "registers": counts["REG"] * 32 * binary.metadata.num_warps,
        "spilled": counts["STACK"] + counts["LOCAL"],
        "tf32": ".tf32" in ptx,
        "incoherent_loads": "ld.global.nc" in ptx,
    }


def main(cell, dtype, precision, capabilities, sizes, rows):
    dtype, found = getattr(torch, dtype), []
    for name in ("forward", "reverse", "tangent"):

        def run(*, grid, warmup, name=name, **arguments):
            for capability in map(int, capabilities.split(",")):
                target = GPUTarget("cuda", capability, 32)
                binary = compile_as_launched(getattr(kernels, name), target, arguments)
                case = {"kernel": name, "capability": capability, "hidden": arguments["hidden"]}
                found.append(case | {"rows": arguments["ROWS"]} | resources(binary))

        getattr(kernels, name).run = run
    for hidden, count in itertools.product(map(int, sizes.split(",")), map(int, rows.split(","))):
        sweeps = TritonSweeps(cell, hidden, dtype, precision, count)
        self_check._results(sweeps, cell, hidden, torch.device("cpu"), dtype)
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
