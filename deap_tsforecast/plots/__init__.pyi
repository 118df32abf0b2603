from .forecasts import backtest as backtest
from .forecasts import fan_chart as fan_chart
from .graph import network_graph as network_graph
from .importance import lag_importance as lag_importance
from .searches import convergence as convergence
from .searches import error_against_size as error_against_size
from .searches import selection_dynamics as selection_dynamics
from .tree import formula_tree as formula_tree
