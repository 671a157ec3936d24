"""The expectations, and how Data Docs show them."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

from great_expectations.compatibility import pydantic
from great_expectations.core import ExpectationValidationResult
from great_expectations.expectations.expectation import BatchExpectation
from great_expectations.render.components import (
    LegacyDiagnosticRendererType,
    LegacyRendererType,
    RenderedStringTemplateContent,
)
from great_expectations.render.renderer.renderer import renderer

from drift_monitor import Assessment, Thresholds
from drift_monitor_gx.metric import METRIC, SOURCE_KEYS, Measured
from drift_monitor_gx.saving import saved_baseline, saved_uri

#: Whether an expectation is met, the observed value, and the cause in words.
Verdict = tuple[bool, float | None, str]

_MEASURED = "_drift_measured"


def measurement(result: ExpectationValidationResult) -> Measured | str | None:
    """Return what one of these expectations measured in this process, or why it could not."""
    return getattr(result, _MEASURED, None)


class DriftExpectation(BatchExpectation):
    """Judges a batch by a baseline. One without a usable row fails.

    ``baseline``, ``tracking_uri`` and ``load_model`` are as in ``resolve_baseline``.
    """

    baseline: str
    tracking_uri: str | None = None
    load_model: bool = False

    metric_dependencies = (METRIC,)
    success_keys: ClassVar[tuple[str, ...]] = SOURCE_KEYS

    _baseline = pydantic.validator("baseline", pre=True, allow_reuse=True)(saved_baseline)
    _tracking_uri = pydantic.validator("tracking_uri", allow_reuse=True)(saved_uri)

    @abstractmethod
    def _judge(self, measured: Measured) -> Verdict: ...

    @abstractmethod
    def _demand(self) -> str:
        """Say what is expected."""

    def _validate(self, metrics: dict[str, Any], *args: Any, **kwargs: Any) -> dict[str, Any]:
        measured = metrics[METRIC]
        if isinstance(measured, str):
            error = {"raised_exception": True, "exception_traceback": ""}
            return {"success": False, "exception_info": error | {"exception_message": measured}}
        assessment = measured.assessment
        success, observed, cause = (
            self._judge(measured) if _has_values(measured) else (False, None, assessment.verdict)
        )
        details = {"cause": cause, "assessment": assessment.to_dict()}
        return {"success": success, "result": {"observed_value": observed, "details": details}}

    def metrics_validate(
        self, metrics: dict[Any, Any], *args: Any, **kwargs: Any
    ) -> ExpectationValidationResult:
        """Keep the measurement for the actions, whatever the result format leaves out."""
        result = super().metrics_validate(metrics, *args, **kwargs)
        metric = self.get_validation_dependencies().get_metric_configuration(METRIC)
        assert metric is not None
        setattr(result, _MEASURED, metrics[metric.id])
        return result

    @classmethod
    @renderer(renderer_type=LegacyRendererType.PRESCRIPTIVE)
    def _prescriptive_renderer(
        cls, configuration: Any = None, result: Any = None, runtime_configuration: Any = None
    ) -> list[RenderedStringTemplateContent]:
        expectation = (configuration or result.expectation_config).to_domain_obj()
        return [_text("$text", f"{expectation._demand()} (baseline {expectation.baseline}).")]

    @classmethod
    @renderer(renderer_type=LegacyDiagnosticRendererType.UNEXPECTED_STATEMENT)
    def _diagnostic_unexpected_statement_renderer(
        cls, configuration: Any = None, result: Any = None, runtime_configuration: Any = None
    ) -> list[Any]:
        cause = result.result.get("details", {}).get("cause")
        if not cause:
            return super()._diagnostic_unexpected_statement_renderer(result=result)
        classes = [] if result.success else ["text-danger"]
        return [_text("\n\n$text", cause, styling={"classes": classes})]


def _has_values(measured: Measured) -> bool:
    """Tell whether there is anything to judge. An imputer makes even rows of nulls usable."""
    assessment = measured.assessment
    empty = sum(column.nulls == assessment.rows for column in assessment.quality)
    return assessment.rows_used > 0 and empty < len(measured.baseline.schema.columns)


def _text(template: str, text: str, **more: Any) -> RenderedStringTemplateContent:
    """Data Docs escape parameters, and not templates."""
    content = {"template": template, "params": {"text": text}, **more}
    return RenderedStringTemplateContent(string_template=content)


def _messages(assessment: Assessment, *kinds: str, info: bool = False) -> str:
    found = (f for f in assessment.findings if f.kind in kinds and (info or f.severity != "info"))
    return " ".join(finding.message for finding in found)


class ExpectProjectedErrorRatioToBeAtMost(DriftExpectation):
    """Expect a reliable projection of the MSE, of at most ``max_ratio`` times the training MSE.

    With ``allow_chance``, a ratio that a few rows or chance may explain passes.
    """

    max_ratio: float | dict[str, str] = Thresholds.alert
    allow_chance: bool = False

    success_keys = (*SOURCE_KEYS, "max_ratio", "allow_chance")

    @pydantic.validator("max_ratio")
    def _positive(cls, value: Any) -> Any:
        if isinstance(value, float) and not 0 < value < float("inf"):
            raise ValueError("max_ratio must be a positive number.")
        return value

    def _demand(self) -> str:
        return f"The projected error must be at most {self.max_ratio} times the training MSE"

    def _judge(self, measured: Measured) -> Verdict:
        limit, ratio = self.max_ratio, measured.assessment.error_ratio
        assert isinstance(limit, float)
        assert ratio is not None
        if not measured.assessment.reliable:
            return False, ratio, measured.assessment.verdict
        if ratio <= limit:
            return True, ratio, ""
        limits = replace(Thresholds(), warning=limit, alert=limit)
        judged = measured.baseline.assess(measured.summary, limits)
        cause = _messages(judged, "projected_error", "uncertain_error", "too_few_rows", info=True)
        return self.allow_chance and not _messages(judged, "projected_error"), ratio, cause


class ExpectNoMissingDirections(DriftExpectation):
    """Expect no row to break a relation that training kept, or to have a level that it lacked.

    With ``allow_chance``, as many new levels as training's rare ones predict pass.
    """

    allow_chance: bool = False

    success_keys = (*SOURCE_KEYS, "allow_chance")

    def _demand(self) -> str:
        return "Rows must stay within the directions that training saw"

    def _judge(self, measured: Measured) -> Verdict:
        assessment, kinds = measured.assessment, ("missing_direction", "unseen_category")
        count = len(assessment.missing_directions)
        success = not (_messages(assessment, *kinds) if self.allow_chance else count)
        return success, count, _messages(assessment, *kinds, info=True)


class ExpectProductionRankToBeAtLeast(DriftExpectation):
    """Expect the rank of Ω* to be at least ``min_rank``.

    Without ``min_rank``, expect it to keep every direction that matters to the prediction.
    """

    min_rank: pydantic.StrictInt | float | dict[str, str] | None = None

    success_keys = (*SOURCE_KEYS, "min_rank")

    def _demand(self) -> str:
        if self.min_rank is None:
            return "Rows must keep every direction that matters to the prediction"
        return f"The rank of the rows must be at least {self.min_rank}"

    def _judge(self, measured: Measured) -> Verdict:
        assessment, rank = measured.assessment, measured.assessment.rank
        lost = _messages(assessment, "collapsed_direction", info=True)
        cause = (
            f"The rank of {assessment.rows_used:,} rows is {rank.production:,}, against "
            f"{rank.training:,} in training. {lost}"
        ).strip()
        if self.min_rank is None:
            return not _messages(assessment, "collapsed_direction"), rank.production, cause
        assert isinstance(self.min_rank, int | float)
        return rank.production >= self.min_rank, rank.production, cause
