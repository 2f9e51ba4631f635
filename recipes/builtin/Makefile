# `make builtin CORPORA=DIR` runs this, in the repository's root. README.md here describes it.
BIN := .venv/bin
TEXT := models/corpora
PACK := $(BIN)/python -m recipes.builtin.pack

# What each model's confidence and the threshold of its exits are fitted to. Each counts equally.
DEV_default := conll-dev ewt-dev wnut-dev tweebank-dev samples-dev
DEV_multilingual := conll-dev-part ewt-dev samples-dev japanese-dev multiconer-es multiconer-hi
# The points of mean F1 on those that stopping early may lose.
LOSS_default := 0.3
LOSS_multilingual := 0.3

.PHONY: all
.SECONDARY:

all: surespan/artifacts/builtin/default/weights.json surespan/artifacts/builtin/multilingual/weights.json

$(TEXT)/everyday-train.jsonl:
	$(if $(CORPORA),,$(error set CORPORA to the folder of the public corpora))
	$(BIN)/python -m recipes.builtin.corpora $(CORPORA)

models/%-trained/surespan.json: recipes/builtin/%.yaml | $(TEXT)/everyday-train.jsonl
	$(BIN)/surespan train --config $< --resume --overwrite

models/default-rounded/surespan.json: models/default-wide-trained/surespan.json
models/%-rounded/surespan.json: models/%-trained/surespan.json
	$(PACK) adapter $*

models/%-run/surespan.json: models/%-rounded/surespan.json
	$(BIN)/surespan calibrate models/$*-rounded --out models/$*-run --overwrite \
		--max-f1-loss $(LOSS_$*) $(foreach name,$(DEV_$*),--data $(TEXT)/$(name).jsonl)
	$(if $(filter multilingual,$*),$(PACK) no-exits $*)

models/%-bundle/surespan.json: models/%-run/surespan.json
	$(BIN)/surespan export models/$*-run --out models/$*-bundle --overwrite \
		--precision fp16,int8 --data $(TEXT)/gate.jsonl

surespan/artifacts/builtin/%/weights.json: models/%-bundle/surespan.json
	$(PACK) template $*
