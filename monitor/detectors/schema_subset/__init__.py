"""Does one JSON Schema accept every value that another accepts?"""

from monitor.detectors.schema_subset.arguments import ArgumentFault, ArgumentValidator
from monitor.detectors.schema_subset.contracts import SchemaMismatchError, check_contract
from monitor.detectors.schema_subset.inclusion import is_schema_subset
from monitor.detectors.schema_subset.reading import schema_problem
from monitor.detectors.schema_subset.verdicts import SchemaViolation, SubsetResult

__all__ = [
    "ArgumentFault",
    "ArgumentValidator",
    "SchemaMismatchError",
    "SchemaViolation",
    "SubsetResult",
    "check_contract",
    "is_schema_subset",
    "schema_problem",
]
