import dis_framework as disfw


def test_the_quickstart_closes_and_the_trained_methods_lead(repository):
    result = disfw.run(repository / "analyses/quickstart/analysis.toml")
    for name, outcomes in result.measurements.items():
        for outcome in outcomes.values():
            assert (abs(outcome.events.values - outcome.events.truth) < 3 * outcome.events.errors).all()
        rms = {method: result.resolution(method, name).overall.rms for method in outcomes}
        assert max(rms.pop("kf"), rms.pop("dnn")) < min(rms.values())
