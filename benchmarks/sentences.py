"""Real sentence embeddings (all-MiniLM-L6-v2) of real text: the docstrings of installed libraries.

Needs `onnxruntime`, `tokenizers<1` and `huggingface_hub`, and downloads the model.
"""

import ast
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import driftmon
from benchmarks.scenarios import vector_table

MODEL = "Xenova/all-MiniLM-L6-v2"  # the ONNX export
OLD, NEW, RUNS = ["scipy", "pandas", "sklearn", "statsmodels"], ["matplotlib", "sqlalchemy", "rich"], 20


def first_lines(package, most):
    lines = set()
    for path in Path(find_spec(package).origin).parent.rglob("*.py"):
        if "tests" not in path.parts:
            nodes = (
                node
                for node in ast.walk(ast.parse(path.read_bytes()))
                if isinstance(node, ast.FunctionDef | ast.ClassDef)
            )
            lines |= {text.splitlines()[0] for node in nodes if (text := ast.get_docstring(node))}
    return np.random.default_rng(0).permutation(sorted(lines))[:most].tolist()


def embedder():
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_padding()
    tokenizer.enable_truncation(48)
    model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))

    def batch(texts):
        encoded = tokenizer.encode_batch(texts)
        ids, mask = np.array([own.ids for own in encoded]), np.array([own.attention_mask for own in encoded])
        tokens = model.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
        summed = (tokens * mask[..., None]).sum(axis=1)
        return summed / np.linalg.norm(summed, axis=1, keepdims=True)

    return lambda texts: np.vstack([batch(texts[first : first + 64]) for first in range(0, len(texts), 64)])


def main():
    embed, random = embedder(), np.random.default_rng(0)
    old = embed([line for package in OLD for line in first_lines(package, 1500)])
    for package in [None, *NEW]:
        new, alarms = embed(first_lines(package, 500)) if package else old[:0], 0
        for _ in range(RUNS):
            rows = random.permutation(old)
            live = np.vstack([random.permutation(new)[:100], rows[4000:]])[:1000]
            alarms += driftmon.compare(vector_table(rows[:4000]), vector_table(live)).status != "ok"
        case = f"a tenth from {package}" if package else "a fresh sample of the old topics"
        print(f"{case:34} {alarms} of {RUNS} alarm")


if __name__ == "__main__":
    main()
