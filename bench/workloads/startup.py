"""What a job costs before its first row."""

import json

from ..model import EXAMPLES, BenchError, Contender, Setting, Target, workload

EXPECTED = [
    *({"value": letter} for letter in "abc"),
    *({"value": number, "square": number * number} for number in (1, 2, 3)),
]


@workload(
    "three-items",
    "Two steps of three items each",
    rows=3,
    scalable=False,
    target=Target(seconds=0.050),
)
def three_items(setting: Setting) -> list[Contender]:
    output = setting.folder / "output.jsonl"

    def check() -> None:
        printed = output.read_text()
        if [json.loads(line) for line in printed.splitlines()] != EXPECTED:
            raise BenchError(f"unexpected output:\n{printed}")

    job = EXAMPLES / "array.yaml"
    guarantee = "standard output: rows may repeat"
    return [setting.sprag(job, {}, outcome=check, stdout=output, after_crash=guarantee)]
