"""The keys of a saved fit, in their order, and what each may hold. msgspec checks a document against them.

A key is written from, and read into, the field of the same name in `FitRecord` or `Goodness` (for the nested
entries: in `Selection` or `Bootstrap`). So a new figure takes one line here, with a default for the files that lack it.
Its type may be a dataclass, whose fields may be `Floats`.
"""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from lpsdsl.fitting.derived import ClassTable, Undetermined
from lpsdsl.fitting.survey.record import Survey
from lpsdsl.inference.family import FamilySketch
from lpsdsl.schema import Kind, Lag, Role, Site
from lpsdsl.symbolic.structure import Structure

FORMAT = "lpsdsl-fit"
VERSION = 1
MAX_SAVED_COVARIANCE = 500
_SAMPLED_NAMES = 1_000

Number = Annotated[float, Meta(gt=-1e300, lt=1e300)]
Amount = Annotated[float, Meta(ge=0, lt=1e300)]
Share = Annotated[float, Meta(ge=0, le=1)]
Single = Annotated[float, Meta(ge=-3.4028235e38, le=3.4028235e38)]
Whole = Annotated[int, Meta(gt=-(1 << 62), lt=1 << 62)]
Count = Annotated[int, Meta(ge=0, lt=1 << 62)]
# JSON can spell half of a surrogate pair, which no stream can write.
Text = Annotated[str, Meta(pattern=r"^[^\ud800-\udc7f]*$")]


class ModelEntry(Struct):
    """With the variables, all that it takes to build a model's Structure again."""

    source: Text
    file: Text
    constants: dict[str, Whole | Number]
    edges: dict[str, list[tuple[Text, Text]]]


class VariableEntry(Struct):
    label: Text
    group: Text
    role: Role
    kind: Kind
    levels: tuple[Text, ...]
    column: Text | None
    spelling: tuple[Text, ...]
    words: tuple[Text, ...] = ()
    has_reference: bool = True
    site: Site | None = None
    lag: Lag | None = None
    missing: tuple[Text, ...] = ()
    missing_if: tuple[tuple[Text, Text], ...] = ()


class ParameterEntry(Struct, gc=False):
    name: str
    estimate: Number
    se: Amount | None
    status: Literal["estimated", "fixed", "zeroed", "infinite", "aliased"]
    inclusion: Share | UnsetType | None = UNSET


class WarningEntry(Struct):
    code: Text
    message: Text


class PathPoint(Struct):
    penalty: Annotated[float, Meta(gt=0, lt=1e300)]
    size: Count
    criterion: Number
    se: Amount | None


class SelectionEntry(Struct, kw_only=True):
    rule: Literal["ebic", "cv", "nodewise"]
    kind: Literal["lasso", "ridge"]
    loss: Text
    gamma: Amount | None
    folds: Count | None
    chosen: Count
    final_criterion: Number
    groups: Count
    groups_kept: Count
    candidates: list[Count]
    path: list[PathPoint]
    weights: list[list[Single]] | None
    unshrunken: list[Number] | None = None


class StrengthEntry(Struct):
    variable: str
    estimate: Amount | None
    ci_low: Amount | None
    ci_high: Amount | None


class BootstrapEntry(Struct, kw_only=True):
    requested: Count
    failed: Count
    failures: dict[Text, Count]
    with_interval: list[Count]
    strength: list[StrengthEntry]
    replicates: list[list[Single | Literal["inf", "-inf"] | None]]
    stopped_at: list[Single] | None = None


class StabilityEntry(Struct, kw_only=True):
    dropped: list[Share]
    failures: dict[Text, Count]
    refits: list[list[Single | Literal["inf", "-inf"] | None]]


class SavedFit(Struct, kw_only=True):
    format: str
    version: int
    method: Text
    converged: bool
    n: Amount
    patterns: Count
    rows_dropped: Amount
    rows_incomplete: Amount
    reason: Text | None
    iterations: Count
    starts: Count
    risk: Number | None
    localized_log_z: Number | None
    se_note: Text
    data_digest: Text
    given_digests: dict[Text, Text]
    df_model: Count
    log_likelihood: Number | None
    log_z: Number | None
    deviance: Amount | None
    df_resid: Whole | None
    aic: Number | None
    bic: Number | None
    log_likelihood_se: Amount | None = None
    log_z_se: Amount | None = None
    df_resid_adjusted: Whole | None = None
    sparse: bool = False
    remaining_gain: Number | None = None
    remaining_gain_se: Amount | None = None
    near_maximum: bool = False
    survey: Survey | None = None
    reached: Count | None = None
    undetermined: Undetermined | None = None
    classes: ClassTable | None = None
    family: FamilySketch | None = None
    warnings: list[WarningEntry]
    notes: tuple[Text, ...]
    options: dict[str, Any]
    model: ModelEntry
    variables: list[VariableEntry]
    parameters: list[ParameterEntry]
    covariance: list[list[Number | None]] | None
    selection: SelectionEntry | None
    bootstrap: BootstrapEntry | None
    stability: StabilityEntry | None = None


# The `.npz` form holds the same document, with its long lists as arrays beside it. Each is named for its place in the
# JSON form, and has this kind and number of axes.
ARRAYS = {
    "parameters.name": ("U", 1),
    "parameters.estimate": ("f", 1),
    "parameters.se": ("f", 1),
    "parameters.inclusion": ("f", 1),
    "parameters.status": ("i", 1),
    "covariance": ("f", 2),
    "selection.weights": ("f", 2),
    "bootstrap.replicates": ("f", 2),
    "stability.refits": ("f", 2),
}


def sampled_names(structure: Structure) -> list[str]:
    """Those that an `.npz` file holds, to show that the model's weights are still in the saved order."""
    free = structure.free
    return [structure.weight_name(weight) for weight in free[:: -(-len(free) // _SAMPLED_NAMES) or 1].tolist()]
