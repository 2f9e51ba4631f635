# `make builtin CORPORA=DIR` runs this, in the repository's root. README.md here describes it.
BIN := .venv/bin
TEXT := models/corpora
PACK := $(BIN)/python -m recipes.builtin.pack
BLENDS := default-first default-second default-third default-rounded multilingual-first multilingual-rounded

# What each model's confidence and the threshold of its exits are fitted to. Each counts equally.
DEV_default := conll-dev ewt-dev wnut-dev tweebank-dev samples-dev
DEV_multilingual := conll-dev-part ewt-dev japanese-dev languages-dev multiconer-es multiconer-hi
# The share of that text that runs every layer. More would make `default` under 2.2 times as fast
# as bert-base-ner on news. `multilingual` has no exits.
STOPPING_default := --teacher-share 0.055

.PHONY: all
.SECONDARY:

all: surespan/artifacts/builtin/default/weights.json surespan/artifacts/builtin/multilingual/weights.json

# The last file that it writes.
$(TEXT)/languages-dev.jsonl:
	$(if $(CORPORA),,$(error set CORPORA to the folder of the public corpora))
	$(BIN)/python -m recipes.builtin.corpora $(CORPORA)

models/%-trained/surespan.json: recipes/builtin/%.yaml | $(TEXT)/languages-dev.jsonl
	$(BIN)/surespan train --config $< --resume --overwrite

# The rounds of training, each with the blend that follows it.
models/default-first/surespan.json: models/default-trained/surespan.json models/default-wide-trained/surespan.json
models/default-further-trained/surespan.json: models/default-first/surespan.json
models/default-second/surespan.json: models/default-further-trained/surespan.json
models/default-tags-trained/surespan.json: models/default-second/surespan.json
models/default-third/surespan.json: models/default-tags-trained/surespan.json
models/default-last-trained/surespan.json: models/default-third/surespan.json
models/default-rounded/surespan.json: models/default-last-trained/surespan.json

models/multilingual-first/surespan.json: models/multilingual-trained/surespan.json
models/multilingual-further-trained/surespan.json: models/multilingual-first/surespan.json
models/multilingual-rounded/surespan.json: models/multilingual-further-trained/surespan.json

$(BLENDS:%=models/%/surespan.json): models/%/surespan.json:
	$(PACK) blend $*

models/%-run/surespan.json: models/%-rounded/surespan.json
	$(BIN)/surespan calibrate models/$*-rounded --out models/$*-run --overwrite \
		$(STOPPING_$*) $(foreach name,$(DEV_$*),--data $(TEXT)/$(name).jsonl)

models/%-bundle/surespan.json: models/%-run/surespan.json
	$(BIN)/surespan export models/$*-run --out models/$*-bundle --overwrite \
		--precision fp16,int8 --data $(TEXT)/gate.jsonl

surespan/artifacts/builtin/%/weights.json: models/%-bundle/surespan.json
	$(PACK) template $*
