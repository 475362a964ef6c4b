// The steps of scikit-learn pipelines, and linear models.
#include "models/operators/call.h"

namespace moose::models {
namespace {

Value AsReal(const Value& x) { return x.is_real() ? x : Converted(x, Element::kFloat32); }

// One number for all features, or one for each.
Value PerFeature(const Value& x, const Value& vector) {
  if (vector.dims[0] != 1 && vector.dims[0] != x.FixedExtent(-1)) {
    Reject("it has {} numbers for {} features", vector.dims[0], x.dims.back());
  }
  return vector;
}

Value Scaler(const Call& call) {
  Value x = AsReal(call[0]);
  if (call.Has("offset")) x = x - PerFeature(x, call.Reals("offset"));
  if (call.Has("scale")) x = x * PerFeature(x, call.Reals("scale"));
  return x.As(Element::kFloat32);
}

// A row whose norm is 0 stays as it is.
Value NotZero(const Value& norm) {
  return Where(Apply(Op::kEqual, norm, Scalar(norm, 0)), Scalar(norm, 1), norm);
}

Value Normalizer(const Call& call) {
  const Value x = AsReal(call[0]).As(Element::kFloat32);
  const std::string norm = call.Text("norm", "MAX");
  if (norm == "MAX") return x / NotZero(Reduced(Op::kMax, x, -1));
  const Value scaled = x / NotZero(Reduced(Op::kSum, Apply(Op::kAbs, x), -1));
  if (norm == "L1") return scaled;
  // The squares of the features themselves could leave the type's range.
  return scaled * Apply(Op::kRsqrt, NotZero(Reduced(Op::kSum, scaled * scaled, -1)));
}

Value Imputer(const Call& call) {
  const Value& x = call[0];
  const bool real = x.is_real();
  const double replaced = real ? call.Real("replaced_value_float", 0)
                               : static_cast<double>(call.Int("replaced_value_int64", 0));
  const Value imputed =
      real ? call.Reals("imputed_value_floats") : call.Tensor("imputed_value_int64s");
  if (x.may_be_missing && !std::isnan(replaced)) Reject("it leaves missing values in place");
  if (!x.may_be_missing && std::isnan(replaced)) return x;  // Owners refuse NaN.
  return Where(x.may_be_missing ? IsMissing(x) : Apply(Op::kEqual, x, Scalar(x, replaced)),
               PerFeature(x, Reshaped(imputed, {Volume(imputed.dims)})), x);
}

Value Binarizer(const Call& call) {
  const Value threshold = call.emitter.Weights({}, {call.Real("threshold", 0)});
  return Converted(Apply(Op::kGreater, AsReal(call[0]), threshold), call[0].element);
}

Value OneHotEncoder(const Call& call) {
  const Value categories = call.Tensor("cats_int64s");
  Dims dims = call[0].dims;
  dims.push_back(1);
  const Value x = Reshaped(Converted(call[0], Element::kInteger), dims);
  return Converted(Apply(Op::kEqual, x, categories), Element::kFloat32);
}

Value ArrayFeatureExtractor(const Call& call) {
  const Value x = call[0].rank() == 1 ? Reshaped(call[0], {1, call[0].dims[0]}) : call[0];
  return Gathered(x, -1, Reshaped(call[1], {Volume(call[1].dims)}));
}

Value LinearScores(const Call& call, int64_t outputs) {
  const Value x = FeatureRows(call), coefficients = call.Reals("coefficients");
  const int64_t features = x.FixedExtent(1);
  if (outputs < 1 || coefficients.dims[0] != Volume({{outputs, features}})) {
    Reject("it has {} coefficients for {} outputs, but the input has {} features",
           coefficients.dims[0], outputs, features);
  }
  const Value scores = MatMul(x, Transposed(Reshaped(coefficients, {outputs, features})));
  if (!call.Has("intercepts")) return scores.As(Element::kFloat32);
  return (scores + Reshaped(call.Reals("intercepts"), {outputs})).As(Element::kFloat32);
}

Value LinearRegressor(const Call& call) {
  return PostTransformed(LinearScores(call, call.Int("targets", 1)),
                         call.Text("post_transform", "NONE"));
}

Results LinearClassifier(const Call& call) {
  const Value labels = ClassLabels(call, "classlabels_ints");
  const bool has_one_row =
      labels.dims[0] == 2 && call.Reals("coefficients").dims[0] == call[0].FixedExtent(-1);
  Value scores = LinearScores(call, has_one_row ? 1 : labels.dims[0]);
  if (has_one_row) scores = Joined({{-scores, scores}}, 1);
  return LabelsAndScores(call, labels, scores,
                         PostTransformed(scores, call.Text("post_transform", "NONE")));
}

}  // namespace

Value IsMissing(const Value& x) {
  return Apply(Op::kEqual, x, Scalar(x, x.emitter->options().missing_value.value()));
}

Value FeatureRows(const Call& call) {
  const Value x = AsReal(call[0]);
  if (x.rank() != 2) Reject("the input has shape {}, but must be a matrix", Describe(x.dims));
  return x;
}

Value PostTransformed(const Value& scores, std::string_view transform) {
  scores.emitter->NoteScores(scores);
  if (transform == "NONE") return scores;
  return transform == "LOGISTIC" ? Apply(Op::kSigmoid, scores) : Softmax(scores, 1);
}

Value ClassLabels(const Call& call, std::string_view integer_attribute) {
  const Value labels =
      call.Tensor(call.Has("classlabels_strings") ? "classlabels_strings" : integer_attribute);
  if (labels.rank() != 1 || labels.dims[0] == 0) Reject("it has no list of classes");
  return labels;
}

Results LabelsAndScores(const Call& call, const Value& labels, const Value& ranked, Value scores) {
  const Value label =
      call.wanted[0] ? Gathered(labels, 0, call.emitter.Argmax(ranked, 1)) : Value();
  return {label, std::move(scores)};
}

Operators PipelineOperators() {
  return {
      {"Scaler", 1, "offset scale", Scaler},
      {"Normalizer", 1, "norm=MAX|L1|L2", Normalizer},
      {"Imputer", 1,
       "imputed_value_floats imputed_value_int64s replaced_value_float replaced_value_int64",
       Imputer, Accepts::kMissing},
      {"Binarizer", 1, "threshold", Binarizer},
      {"OneHotEncoder", 1, "cats_int64s zeros=1", OneHotEncoder},
      {"ArrayFeatureExtractor", 2, "", ArrayFeatureExtractor, Accepts::kAnything},
      {"LinearRegressor", 1, "coefficients intercepts targets post_transform=NONE|LOGISTIC|SOFTMAX",
       LinearRegressor},
      // multi_class says how the model was trained, and has no part in a prediction.
      {"LinearClassifier", 1,
       "classlabels_ints classlabels_strings coefficients intercepts multi_class "
       "post_transform=NONE|LOGISTIC|SOFTMAX",
       LinearClassifier},
      // A row's map from labels to scores stays a row of scores, in the order of the labels.
      {"ZipMap", 1, "classlabels_int64s classlabels_strings", [](const Call& c) { return c[0]; }},
  };
}

}  // namespace moose::models
