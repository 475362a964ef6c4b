"""Trained models on secret shares. See docs/private-inference.md."""

from pymoose.predictors import linear_predictor as linear_predictor
from pymoose.predictors import multilayer_perceptron_predictor as multilayer_perceptron_predictor
from pymoose.predictors import neural_network_predictor as neural_network_predictor
from pymoose.predictors import onnx_convert as onnx_convert
from pymoose.predictors import predictor as predictor
from pymoose.predictors import predictor_utils as predictor_utils
from pymoose.predictors import tree_ensemble as tree_ensemble
from pymoose.predictors.linear_predictor import LinearClassifier as LinearClassifier
from pymoose.predictors.linear_predictor import LinearRegressor as LinearRegressor
from pymoose.predictors.model import Model as Model
from pymoose.predictors.model import ModelError as ModelError
from pymoose.predictors.model import PublicProgram as PublicProgram
from pymoose.predictors.multilayer_perceptron_predictor import MLPClassifier as MLPClassifier
from pymoose.predictors.multilayer_perceptron_predictor import MLPRegressor as MLPRegressor
from pymoose.predictors.neural_network_predictor import NeuralNetwork as NeuralNetwork
from pymoose.predictors.onnx_convert import from_onnx as from_onnx
from pymoose.predictors.predictor import AesWrapper as AesWrapper
from pymoose.predictors.tree_ensemble import TreeEnsembleClassifier as TreeEnsembleClassifier
from pymoose.predictors.tree_ensemble import TreeEnsembleRegressor as TreeEnsembleRegressor
