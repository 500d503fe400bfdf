"""PTX translated to C, instruction by instruction, so that it can run where there is no GPU.

It keeps to NVIDIA's manual where that differs from a CPU: a long shift gives 0, a misaligned access
is a fault, and shared memory has its own addresses and starts as rubbish. It knows only the
instructions that our kernels have, and refuses any other.
"""

import re

PRELUDE = r"""
#include <stdint.h>
#include <string.h>
typedef uint8_t u8; typedef uint16_t u16; typedef uint32_t u32; typedef uint64_t u64;
typedef int8_t s8; typedef int16_t s16; typedef int32_t s32; typedef int64_t s64;
typedef __int128 s128; typedef unsigned __int128 u128;
static float f32(u64 bits) { float x; memcpy(&x, &bits, 4); return x; }
static double f64(u64 bits) { double x; memcpy(&x, &bits, 8); return x; }
static u64 of_f32(float x) { u64 bits = 0; memcpy(&bits, &x, 4); return bits; }
static u64 of_f64(double x) { u64 bits; memcpy(&bits, &x, 8); return bits; }
static u64 prmt(u32 a, u32 b, u32 picks) {
  u64 both = (u64)b << 32 | a, found = 0;
  for (int n = 0; n < 4; n++, picks >>= 4) {
    u8 byte = both >> 8 * (picks & 7);
    found |= (u64)(picks & 8 ? (u8)((s8)byte >> 7) : byte) << 8 * n;
  }
  return found;
}
static int faults;
static u8 shared[65536] __attribute__((aligned(16)));
static u64 shared_size, nowhere[2];
static void *global_at(u64 at, u64 size) {
  return at % size || at < sizeof shared ? (faults++, nowhere) : (void *)at;
}
static void *shared_at(u64 at, u64 size) {
  return at % size || at + size > shared_size ? (faults++, nowhere) : shared + at;
}
"""

# Each thread runs until a barrier, and then the next one has its turn.
LAUNCH = r"""
int NAME(u32 blocks, u32 threads, u32 shared_bytes, u64 **parameters) {
  static u64 registers[64][REGISTERS];
  faults = threads > 64 || shared_bytes > 48 * 1024, shared_size = shared_bytes;
  for (u32 block = 0; block < blocks && !faults; block++) {
    memset(shared, 0xA5, shared_bytes);
    int at = 0;
    do {
      int next = run(at, registers[0], parameters, block, threads, 0);
      for (u32 thread = 1; thread < threads; thread++)
        faults += next != run(at, registers[thread], parameters, block, threads, thread);
      at = next;
    } while (at);
  }
  return faults;
}
"""

SPECIAL = {"%ctaid.x": "block", "%ntid.x": "threads", "%tid.x": "thread", "rows": "0"}
INFIX = {
    "add": "+", "sub": "-", "mul": "*", "div": "/", "rem": "%", "and": "&", "or": "|", "xor": "^",
    "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=",
}  # fmt: skip


class Translator:
    def __init__(self):
        self.registers, self.tables, self.barriers = {}, {}, 0

    def bits(self, operand):
        if operand in SPECIAL:
            return SPECIAL[operand]
        if operand.startswith("%"):
            return f"r[{self.registers.setdefault(operand, len(self.registers))}]"
        if operand[:2] in ("0d", "0f"):
            return f"0x{operand[2:]}ULL"
        return f"(u64){operand}" if operand[0] == "_" else f"(u64){operand.rstrip('U')}ULL"

    def value(self, operand, kind):
        bits = self.bits(operand)
        if kind == "pred":
            return f"({bits} & 1)"
        return f"{kind}({bits})" if kind[0] == "f" else f"(({kind.replace('b', 'u')}){bits})"

    def access(self, name, modes, operands):
        address, listed = reversed(operands) if name == "ld" else operands
        if "param" in modes:
            number = int(address.strip("[]").rpartition("_")[2])
            return f"{self.bits(listed)} = *parameters[{number}];"
        parts, kind = listed.strip("{}").split(", "), modes[-1].replace("b", "u")
        base, _, offset = address.strip("[]").partition("+")
        size = len(parts) * int(kind[1:]) // 8
        start = f"{kind} *p = {modes[0]}_at({self.bits(base)} + {offset or 0}, {size});"
        form = "{0} = p[{1}];" if name == "ld" else "p[{1}] = {0};"
        return (
            f"{{ {start} {' '.join(form.format(self.bits(x), n) for n, x in enumerate(parts))} }}"
        )

    def packing(self, width, target, source):
        parts = (target if "{" in target else source).strip("{}").split(", ")
        size = width // len(parts)
        if "{" in target:
            return " ".join(
                f"{self.bits(x)} = (u{size})({self.bits(source)} >> {n * size});"
                for n, x in enumerate(parts)
                if x not in ("tmp", "_")
            )
        joined = (f"(u64)(u{size}){self.bits(x)} << {n * size}" for n, x in enumerate(parts))
        return f"{self.bits(target)} = {' | '.join(joined)};"

    def result(self, name, modes, operands):
        kind = modes[-1]
        a, b, c = ([self.value(each, kind) for each in operands] + [None] * 2)[:3]
        if kind[0] == "f":
            if name in ("add", "sub", "mul", "div", "rcp"):
                assert modes[0] == "rn", "or the assembler may fuse it with the next"
                return f"1 / {a}" if name == "rcp" else f"{a} {INFIX[name]} {b}"
            assert name in ("cvt", "selp", "mov")
        width, wide = 1 if kind == "pred" else int(kind[1:]), "s" if kind[0] == "s" else "u"
        count = self.value(operands[1], "u32") if b else None
        match name, *modes[:-1]:
            case ("mov" | "cvt" | "cvta", *_):
                return a
            case ("add" | "sub" | "and" | "or" | "xor",) | ("mul", "lo" | "wide"):
                return f"(u64){a} {INFIX[name]} (u64){b}"
            case ("div" | "rem",):
                return f"{a} {INFIX[name]} {b}"
            case "mul", "hi":
                return f"({wide}128){a} * {b} >> {width}"
            case "mad", "lo":
                return f"(u64){a} * {b} + {c}"
            case "mad", "wide":
                return f"(u64){a} * {b} + {self.bits(operands[2])}"
            case "setp", comparison:
                return f"{a} {INFIX[comparison]} {b}"
            case ("selp",):
                return f"{self.value(operands[2], 'pred')} ? {a} : {b}"
            case ("min" | "max",):
                return f"{a} {'<' if name == 'min' else '>'} {b} ? {a} : {b}"
            case ("not" | "neg",):
                return f"{'~' if name == 'not' else '-'}(u64){a}"
            case ("shl",):
                return f"{count} < {width} ? (u64){a} << {count} : 0"
            case ("shr",):
                return f"({wide}128){a} >> ({count} < {width} ? {count} : {width})"
            case "shf", "l", "wrap":
                return f"((u64){b} << 32 | {a}) << ({c} & 31) >> 32"
            case ("bfe",) if kind[0] == "u":
                return f"(u128){a} >> (u8){b} & ((u128)1 << (u8){c}) - 1"
            case ("popc",):
                return f"__builtin_popcountll({a})"
            case ("clz",):
                return f"{a} ? __builtin_clzll({a}) - {64 - width} : {width}"
            case ("prmt",):
                return f"prmt({a}, {b}, {c})"
        raise NotImplementedError(".".join([name, *modes]))

    def instruction(self, line):
        opcode, _, rest = line.partition(" ")
        (name, *modes), operands = opcode.split("."), re.findall(r"\{.*?\}|[^, ]+", rest)
        if name.startswith("@"):
            is_true = self.value(name.lstrip("@!"), "pred")
            return f"if ({'!' * ('!' in name)}{is_true}) {{ {self.instruction(rest)} }}"
        if name in ("ld", "st"):
            return self.access(name, modes, operands)
        if name == "mov" and "{" in rest:
            return self.packing(int(modes[0][1:]), *operands)
        if name == "ret":
            return "return 0;"
        if name == "bra":
            return f"goto {operands[0]};"
        if name == "brx":
            cases = (f"case {n}: goto {x};" for n, x in enumerate(self.tables[operands[1]]))
            index = self.value(operands[0], "u32")
            return f"switch ({index}) {{ {' '.join(cases)} default: faults++; return 0; }}"
        if name == "bar":
            self.barriers += 1
            return f"return {self.barriers}; barrier{self.barriers}:;"
        result, kind = self.result(name, modes, operands[1:]), modes[-1 - (name == "cvt")]
        if kind[0] == "f":
            result = f"of_{kind}({result})"
        elif name == "cvt":
            result = f"({kind})({result})"
        return f"{self.bits(operands[0])} = {result};"


def translate(ptx):
    """A function that is named as the kernel is. It runs a grid, and returns a count of faults."""
    text, translator = re.sub(r"//.*", "", ptx), Translator()
    head, name, body = re.fullmatch(r"(.*)\.entry (\w+)\(.*?\).*?\{(.*)\}\s*", text, re.S).groups()
    lines = [
        f"static const u8 {array} __attribute__((aligned({align}))){values};"
        for align, array, values in re.findall(r"\.global \.align (\d+) \.b8 (\S+\])(.*);", head)
    ]
    for table, labels in re.findall(r"(\S+): \.branchtargets(.*?);", body, re.S):
        translator.tables[table] = re.findall(r"[$\w]+", labels)
    body = re.sub(r"\S+: \.branchtargets[^;]*;|\{ \.reg \.b\d+ tmp;|(?<=;) \}", "", body)
    statements = []
    for label, line in re.findall(r"\s*(?:([$\w]+):|([^;]+);)", body):
        if label:
            statements.append(f"{label}:;")
        elif not line.startswith((".reg", ".pragma")):
            statements.append(translator.instruction(" ".join(line.split())))
    lines.append(
        "static int run(int at, u64 *r, u64 **parameters, u32 block, u32 threads, u32 thread) {"
    )
    lines += [f"if (at == {n + 1}) goto barrier{n + 1};" for n in range(translator.barriers)]
    launch = LAUNCH.replace("NAME", name).replace("REGISTERS", str(len(translator.registers)))
    return "\n".join([PRELUDE, *lines, *statements, "return 0; }", launch])
