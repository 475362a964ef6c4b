"""Training on secret shares, with scikit-learn's interface. See docs/training.md."""

from pymoose.learn.ensemble import GradientBoostingClassifier as GradientBoostingClassifier
from pymoose.learn.ensemble import GradientBoostingRegressor as GradientBoostingRegressor
from pymoose.learn.linear_model import LinearRegression as LinearRegression
from pymoose.learn.linear_model import LogisticRegression as LogisticRegression
from pymoose.learn.linear_model import Ridge as Ridge
from pymoose.learn.metrics import accuracy_score as accuracy_score
from pymoose.learn.metrics import log_loss as log_loss
from pymoose.learn.metrics import mean_squared_error as mean_squared_error
from pymoose.learn.metrics import r2_score as r2_score
from pymoose.learn.metrics import roc_auc_score as roc_auc_score
from pymoose.learn.neural_network import MLPClassifier as MLPClassifier
from pymoose.learn.neural_network import MLPRegressor as MLPRegressor
from pymoose.learn.pipeline import Pipeline as Pipeline
from pymoose.learn.pipeline import make_pipeline as make_pipeline
from pymoose.learn.preprocessing import StandardScaler as StandardScaler
