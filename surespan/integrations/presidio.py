"""A recognizer for Presidio's analyzer."""

from collections.abc import Mapping, Sequence

from presidio_analyzer import AnalysisExplanation, LocalRecognizer, RecognizerResult
from presidio_analyzer.input_validation import PredefinedRecognizerConfig
from presidio_analyzer.input_validation.yaml_recognizer_models import CONFIG_MODEL_MAP
from presidio_analyzer.nlp_engine import NlpArtifacts
from pydantic import ConfigDict

from surespan.artifacts.locate import ModelName
from surespan.errors import InputError, check_choice
from surespan.extractor import Extractor
from surespan.io.files import PathName
from surespan.spans import Entity

__all__ = ["PRESIDIO_NAMES", "SurespanRecognizer"]

# Any other label keeps its name.
PRESIDIO_NAMES = {
    "PER": "PERSON",
    "LOC": "LOCATION",
    "GPE": "LOCATION",
    "ORG": "ORGANIZATION",
    "NORP": "NRP",
    "DATE": "DATE_TIME",
    "TIME": "DATE_TIME",
    "EMAIL": "EMAIL_ADDRESS",
    "PHONE": "PHONE_NUMBER",
    "IBAN": "IBAN_CODE",
}


class _RegistryEntry(PredefinedRecognizerConfig):
    model_config = ConfigDict(extra="allow")


# Otherwise the registry drops `model` and `rules` from an entry, and the default would answer.
CONFIG_MODEL_MAP["SurespanRecognizer"] = _RegistryEntry


class SurespanRecognizer(LocalRecognizer):
    """Gives Presidio a model's entities, with their calibrated confidence as the score.

    Args:
        model: An `Extractor`, or a model as `Extractor.load` takes it.
        rules: A rules file for a model that is loaded here. Presidio needs a score for a rule's
            match too, and gets 1, with `"source": "rule"` in the result's `recognition_metadata`.
        names: Presidio's name for a label, beside or in place of `PRESIDIO_NAMES`.
        near_misses: Whether to add them, so that a low `score_threshold` finds more.
        supported_language: The language for which the analyzer calls it.
        supported_entities: The only entities to find, by Presidio's names.
        name, context: As every recognizer of Presidio takes them. Context words raise a score.
    """

    name: str

    def __init__(
        self,
        model: Extractor | ModelName = "default",
        *,
        rules: PathName | None = None,
        names: Mapping[str, str] | None = None,
        near_misses: bool = False,
        supported_language: str = "en",
        supported_entities: Sequence[str] | None = None,
        name: str | None = None,
        context: Sequence[str] | None = None,
    ) -> None:
        if not isinstance(model, Extractor):
            model = Extractor.load(model, rules=rules)
        elif rules:
            raise InputError("rules is for a model's name. Give them to Extractor.load instead.")
        self.extractor = model
        self.extractor.check_filters(None, list(names or ()))
        known = {**PRESIDIO_NAMES, **(names or {})}
        self._names = {label: known.get(label, label) for label in self.extractor.all_labels}
        self._near_misses = near_misses
        # A name that is left out would be left unmasked, so only a precision goal drops any.
        self._finder = model.changed(lowest_confidence={})
        possible = sorted(set(self._names.values()))
        for entity in supported_entities or ():
            check_choice("the supported entity", entity, possible)
        super().__init__(
            list(supported_entities or possible),
            name=name or type(self).__name__,
            supported_language=supported_language,
            context=list(context or ()),
        )

    def load(self) -> None:
        """Do nothing, as the model is open already."""

    def analyze(
        self, text: str, entities: Sequence[str] | None, nlp_artifacts: NlpArtifacts | None = None
    ) -> list[RecognizerResult]:
        """Find the entities of one text, as Presidio's analyzer asks.

        Args:
            text: A text of any length.
            entities: Presidio's names of those to find, or None for all that are supported.
            nlp_artifacts: Not used, as the model cuts the text itself.
        """
        wanted = set(entities or self.supported_entities) & set(self.supported_entities)
        labels = [label for label, name in self._names.items() if name in wanted]
        [found] = self._finder.extract([text], labels=labels, near_misses=self._near_misses)
        return list(map(self._result, found))

    def _result(self, entity: Entity) -> RecognizerResult:
        score = self.MAX_SCORE if entity.source == "rule" else entity.confidence
        found_by = f"Found as {entity.label} by surespan's {entity.source}"
        return RecognizerResult(
            self._names[entity.label],
            entity.start,
            entity.end,
            score,
            AnalysisExplanation(self.name, score, textual_explanation=found_by),
            {
                RecognizerResult.RECOGNIZER_NAME_KEY: self.name,
                RecognizerResult.RECOGNIZER_IDENTIFIER_KEY: self.id,
                "source": entity.source,
                "near_miss": entity.near_miss,
            },
        )
