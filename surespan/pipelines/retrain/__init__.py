"""From labelled text to a new version in BentoML's model store, if it passes its gates."""

from surespan.artifacts.promotion import rollback
from surespan.pipelines.retrain.recipe import Recipe, read_pipeline
from surespan.pipelines.retrain.run import RetrainSummary, retrain

__all__ = ["Recipe", "RetrainSummary", "read_pipeline", "retrain", "rollback"]
