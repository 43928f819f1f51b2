"""Writes FOLDER/GROUP.expected: what the real packages make of texts, with many tokenizers.

Usage: peer.py FOLDER GPT2_JSON BERT_JSON TEXT_DATA_FOLDER LAST_CODE_POINT
FOLDER/saved has the tokenizers that Etude saved.
"""

import json
import random
import sys
from pathlib import Path

from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    processors,
    trainers,
)
from tokenizers import pre_tokenizers as pre

folder, gpt2_file, bert_file, data = map(Path, sys.argv[1:5])
ALPHABET = sorted(pre.ByteLevel.alphabet())
LLAMA = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
AWKWARD = [
    "",
    "Hello 🙂 world 👩‍👩‍👧‍👦🇫🇷 ❤️👍🏽",
    "naïve café, cafe\u0301 Ångström İstanbul ŒUVRE Straße ΟΔΥΣΣΕΥΣ",
    "Привет, мир! 你好，世界。こんにちは 안녕하세요 مرحبا بالعالم नमस्ते สวัสดี",
    "a  b   c    d \n\n e\t\tf \r\n\u00a0g\u3000\u3000h   ",
    "   leading",
    "one<|endoftext|>two <|endoftext|> three<|endoftext|><|endoftext|><|endoftext",
    "it's I'LL we've 'tis don't ''s do not [MASK] [mask][SEP]",
    "x" * 100 + " " + "x" * 101 + " 12345678 3.14",
]
PARTS = [
    *"abcdeABZ019'.,!-<|#",
    *"   \n\n\t\r\x01\x7f\x85\xa0\u180e\u2028\u200b\ufffd\ufeff",
    *"éÉßİıñ\u0301\u0323\u0308\u0345Σσς½٣中文あ한\u1112\u1161\u11ab🙂\U0001d165\u302e",
    *["'s", "'ll", "'RE", " the", "ing", "n't", "<|endoftext|>", "[MASK]", "<m>", "<r>", "New Y"],
]
# Capitals that are newer than Unicode 15, and one decomposition that is newer than the package's.
KNOWN_DIFFERENCES = {0x1C89, 0xA7CB, 0xA7CC, 0xA7CE, 0xA7D2, 0xA7D4, 0xA7DA, 0xA7DC, 0x11938}
KNOWN_DIFFERENCES |= {*range(0x10D50, 0x10D66), *range(0x16EA0, 0x16EB9)}

seeded = random.Random(4)
RANDOM = ["".join(seeded.choices(PARTS, k=seeded.randrange(1, 24))) for _ in range(300)]
WIKITEXT = (data / "wikitext-2/valid.txt").read_text(encoding="utf-8")
ORDINARY = AWKWARD + RANDOM + [WIKITEXT[:5000]]
CODES = [c for c in range(1, int(sys.argv[5]) + 1) if not 0xD800 <= c < 0xE000]
groups = {}


def record(group, path, tokenizer, texts, decodes=True):
    cases = []
    for text, encoding in zip(texts, tokenizer.encode_batch_fast(texts), strict=True):
        cases.append({"text": text, "ids": encoding.ids})
        if decodes:
            cases[-1]["decoded"] = tokenizer.decode(encoding.ids, skip_special_tokens=False)
            cases[-1]["skipped"] = tokenizer.decode(encoding.ids, skip_special_tokens=True)
    groups.setdefault(group, []).append({"path": str(path), "cases": cases})
    return cases


def record_pairs(cases, tokenizer):
    for text, pair in zip(RANDOM[:150], RANDOM[150:300], strict=True):
        length, framed = seeded.randrange(6, 40), seeded.random() < 0.7
        tokenizer.enable_truncation(length)
        tokenizer.encode_special_tokens = seeded.random() < 0.3
        encoding = tokenizer.encode(text, pair, add_special_tokens=framed)
        options = {"pair": pair, "max_length": length, "add_special_tokens": framed}
        options["split_special_tokens"] = tokenizer.encode_special_tokens
        cases.append(
            {"text": text, "options": options, "ids": encoding.ids, "types": encoding.type_ids}
        )


def saved(name, tokenizer):
    path = folder / f"{name}.json"
    tokenizer.save(str(path))
    return path


def variant(name, tokenizer, added=(), decodes=True, **parts):
    for key, part in parts.items():
        setattr(tokenizer, key, part)
    tokenizer.add_tokens(list(added))
    cases = record("variants", saved(name, tokenizer), tokenizer, ORDINARY, decodes)
    record_pairs(cases, tokenizer)


def train(texts, splitter, size, alphabet=ALPHABET, **options):
    tokenizer = Tokenizer(models.BPE(**options))
    tokenizer.pre_tokenizer, tokenizer.decoder = splitter, decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        min_frequency=2,
        special_tokens=["<|endoftext|>"],
        initial_alphabet=alphabet,
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def published():
    whole = [WIKITEXT, (data / "wikitext-2/test.txt").read_text(encoding="utf-8")]
    for path in (gpt2_file, bert_file):
        tokenizer = Tokenizer.from_file(str(path))
        record("wikitext", path, tokenizer, whole)
        record("awkward", path, tokenizer, AWKWARD)
        older = folder / f"older-{tokenizer.get_vocab_size()}"
        older.mkdir()
        record("older", tokenizer.model.save(str(older))[0], tokenizer, AWKWARD + RANDOM[:100])
        record_pairs(record("random", path, tokenizer, RANDOM), tokenizer)


def variants():
    whole = pre.ByteLevel(add_prefix_space=False, use_regex=False)
    # Merges that cross words show any word boundary that is missed.
    base = train(RANDOM + WIKITEXT[:40000].splitlines(True), whole, 2500).to_str()
    edges = [AddedToken("<m>", lstrip=True, special=True), AddedToken("<r>", rstrip=True), "New Y"]

    def bpe(name, *splits, last=whole, **parts):
        stages = pre.Sequence([*splits, last])
        variant(name, Tokenizer.from_str(base), pre_tokenizer=stages, **parts)

    frame = processors.TemplateProcessing(
        single="E $A", pair="E $A E:1 $B:2", special_tokens=[("E", 0)]
    )
    llama = pre.Split(Regex(LLAMA), "isolated")
    bpe("llama", llama, post_processor=processors.Sequence([processors.ByteLevel(), frame]))
    bpe("qwen", llama, normalizer=normalizers.NFC(), added=["e\u0301a"])
    bpe("scripts", pre.Split(Regex(r"\p{Han}+|\s?\p{Ll}*"), "isolated"))
    bpe("removed", pre.Split(Regex(r" ?\p{L}+"), "removed", invert=True))
    bpe("digits", pre.Digits(True), last=pre.ByteLevel(add_prefix_space=True))
    roberta = processors.RobertaProcessing(("!", 1), ("<|endoftext|>", 0))
    bpe("roberta", last=pre.ByteLevel(add_prefix_space=True), post_processor=roberta, added=edges)

    unmerged = json.loads(base)
    unmerged["model"].update(ignore_merges=True, merges=unmerged["model"]["merges"][:50])
    splitter = pre.Sequence([llama, whole])
    variant("unmerged", Tokenizer.from_str(json.dumps(unmerged)), pre_tokenizer=splitter)
    for name, options in {"dropped": {}, "unknown": {"unk_token": "<|endoftext|>"}}.items():
        variant(name, train([WIKITEXT[:9000]], pre.ByteLevel(), 300, alphabet=[], **options))

    for name, normalizer in {
        "cased": normalizers.BertNormalizer(lowercase=False),
        "accented": normalizers.BertNormalizer(strip_accents=False, handle_chinese_chars=False),
        "unclean": normalizers.BertNormalizer(clean_text=False),
    }.items():
        bert = spelling_bert({*"".join(ORDINARY).lower(), *"".join(RANDOM)}, normalizer)
        # The package decodes an added token in its normalised form.
        variant(name, bert, edges, decodes=not normalizer.lowercase)


def spelling_bert(characters, normalizer):
    """Each character is a token, so the ids show all that normalising and splitting did."""
    tokens = ["[UNK]", *(prefix + c for c in sorted(characters) for prefix in ("", "##"))]
    tokenizer = Tokenizer(models.WordPiece({token: i for i, token in enumerate(tokens)}))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, pre.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    return tokenizer


def every_code_point():
    def in_blocks(form, codes):
        blocks = (codes[at : at + 256] for at in range(0, len(codes), 256))
        return ["".join(form.format(chr(code)) for code in block) for block in blocks]

    # A letter, a digit and a sign each merge with the next byte only if it is in the same word.
    merges = [(first, second) for first in "a1!" for second in ALPHABET]
    tokens = ALPHABET + ["".join(merge) for merge in merges]
    bpe = Tokenizer(models.BPE({token: i for i, token in enumerate(tokens)}, merges))
    bpe.pre_tokenizer = pre.ByteLevel(add_prefix_space=False)
    record("codes", saved("kinds", bpe), bpe, in_blocks("a{0}\n1{0}\n!{0}\n", CODES), False)

    bert = spelling_bert([chr(c) for c in CODES if c < 0x20000], normalizers.BertNormalizer())
    codes = [code for code in CODES if code not in KNOWN_DIFFERENCES]
    record("codes", saved("spelling", bert), bert, in_blocks("a{0}a ", codes), False)


def saved_by_etude():
    sys.modules["torch"] = None  # It takes seconds to import, and tokenizers do without it.
    from transformers import AutoTokenizer

    for path in sorted((folder / "saved").iterdir()):
        file = path / "tokenizer.json"
        cases = record("saved", file, Tokenizer.from_file(str(file)), ORDINARY)
        transformers = AutoTokenizer.from_pretrained(path)
        cases += [{"text": text, "ids": transformers(text)["input_ids"]} for text in ORDINARY]
        roles = ("eos", "pad", "mask", "cls", "sep")
        ids = {f"{role}_id": getattr(transformers, f"{role}_token_id") for role in roles}
        groups["saved"][-1]["roles"] = {key: -1 if i is None else i for key, i in ids.items()}

    text = (data / "tinyshakespeare.txt").read_text(encoding="utf-8")
    saved("shakespeare", train([text], pre.ByteLevel(add_prefix_space=False), 4000))


published()
variants()
every_code_point()
saved_by_etude()
for group, entries in groups.items():
    (folder / f"{group}.expected").write_text(json.dumps(entries))
