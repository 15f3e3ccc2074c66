"""Run by test_libraries.py, with SCIPY_ARRAY_API=1."""

import numpy as np
import sklearn
from scipy import cluster, fft, integrate, signal, special, stats
from sklearn import decomposition, discriminant_analysis, linear_model, metrics, preprocessing

import minigraph as mg

LDA, PCA = discriminant_analysis.LinearDiscriminantAnalysis, decomposition.PCA

CALLS = {
    "LDA.transform": lambda x, y: LDA().fit_transform(x, y),
    "LDA.predict": lambda x, y: LDA().fit(x, y).predict(x),
    "LDA.predict_proba": lambda x, y: LDA().fit(x, y).predict_proba(x),
    "PCA full": lambda x, y: PCA(2, svd_solver="full").fit_transform(x),
    "PCA eigh": lambda x, y: PCA(0.9, svd_solver="covariance_eigh").fit(x).components_,
    "Ridge": lambda x, y: linear_model.Ridge(solver="svd").fit(x, x[:, 0] * 2).predict(x),
    "StandardScaler": lambda x, y: preprocessing.StandardScaler().fit_transform(x),
    "MinMaxScaler": lambda x, y: preprocessing.MinMaxScaler().fit_transform(x),
    "Normalizer": lambda x, y: preprocessing.Normalizer().fit_transform(x),
    "LabelEncoder": lambda x, y: preprocessing.LabelEncoder().fit_transform(y * 3),
    "rbf_kernel": lambda x, y: metrics.pairwise.rbf_kernel(x),
    "logsumexp": lambda x, y: special.logsumexp(x, axis=1),
    "logsumexp with weights": lambda x, y: special.logsumexp(x, b=x * x),
    "softmax": lambda x, y: special.softmax(x, axis=0),
    "gammaln": lambda x, y: special.gammaln(x),
    "zscore": lambda x, y: stats.zscore(x),
    "ttest_ind": lambda x, y: stats.ttest_ind(x[:30], x[30:]).pvalue,
    "pearsonr": lambda x, y: stats.pearsonr(x[:, 0], x[:, 1]).statistic,
    "rfft": lambda x, y: fft.rfft(x, axis=0),
    "whiten": lambda x, y: cluster.vq.whiten(x),
    "trapezoid": lambda x, y: integrate.trapezoid(x),
    "fftconvolve": lambda x, y: signal.fftconvolve(x[:, 0], x[:5, 1]),
}


def check(name, call):
    rng = np.random.default_rng(0)
    y = np.arange(60) % 3
    x = rng.normal(size=(60, 4)) + y[:, None] * [1, 0, 2, -1]
    expected = call(x, y)
    with sklearn.config_context(array_api_dispatch=True):
        got = call(mg.asarray(x), mg.asarray(y))
    assert isinstance(got, mg.Tensor), f"{name} gave a {type(got)}"
    np.testing.assert_allclose(got.numpy(), expected, rtol=1e-9, atol=1e-11, err_msg=name)


if __name__ == "__main__":
    for each in CALLS.items():
        check(*each)
