"""Writes digests.json: hashes of what Python's jinja2, set up as in transformers,
makes of conversations.json with each template in the Jinja module's test data.

Run it in this folder after changing the conversations or the module's version.
"""
import datetime, hashlib, json, pathlib, subprocess

import jinja2.sandbox


def raise_exception(message):
    raise jinja2.TemplateError(message)


env = jinja2.sandbox.ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"])
env.filters["tojson"] = lambda value, ensure_ascii=False, **options: json.dumps(value, ensure_ascii=ensure_ascii, **options)
env.filters["from_json"] = json.loads
env.globals.update(raise_exception=raise_exception, strftime_now=datetime.datetime(2026, 1, 2).strftime)

module = subprocess.check_output(["go", "list", "-m", "-f", "{{.Dir}}", "github.com/ardanlabs/jinja"], text=True).strip()
conversations = json.loads(pathlib.Path("conversations.json").read_bytes())
digests = {}
for file in sorted(pathlib.Path(module, "testdata", "templates").glob("*.jinja")):
    source = file.read_text("utf-8")
    for tag, plain in ("endgeneration", "endif"), ("generation", "if true"):  # transformers' own tags print their body
        source = source.replace(f"- {tag} ", f"- {plain} ").replace(f"% {tag} ", f"% {plain} ")
    for name, variables in conversations.items():
        text = env.from_string(source).render(variables, add_generation_prompt=True, bos_token="<BOS>", eos_token="<EOS>")
        digests.setdefault(file.name, {})[name] = hashlib.sha256(text.encode()).hexdigest()[:16]
pathlib.Path("digests.json").write_text(json.dumps(digests, indent=2) + "\n")
