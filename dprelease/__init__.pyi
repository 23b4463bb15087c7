from . import disclosure as disclosure
from . import local as local
from . import mechanisms as mechanisms
from . import plans as plans
from . import releases as releases
from . import valuation as valuation
from .accounting import Accountant as Accountant
from .accounting import Budget as Budget
from .curator import Ledger as Ledger
from .dataset import Dataset as Dataset
from .errors import BudgetExceeded as BudgetExceeded
from .errors import DataChanged as DataChanged
from .errors import Error as Error
from .errors import InputError as InputError
from .errors import LedgerError as LedgerError
from .errors import NameTaken as NameTaken
from .errors import PrivacyWarning as PrivacyWarning
from .errors import ReleaseLost as ReleaseLost
from .errors import SchemaError as SchemaError
from .errors import VerificationFailed as VerificationFailed
from .mechanisms.cost import Cost as Cost
from .release import Release as Release
from .report.evaluation import evaluate as evaluate
from .schema import Schema as Schema

__version__: str
