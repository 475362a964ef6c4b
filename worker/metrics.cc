#include "worker/metrics.h"

#include <prometheus/collectable.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include "ir/version.h"

namespace moose {
namespace {

using prometheus::MetricType;

class Snapshot final : public prometheus::Collectable {
 public:
  Snapshot(const Transport& transport, const SessionRunner& runner)
      : transport_(transport), runner_(runner) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    std::vector<prometheus::MetricFamily> families;
    const auto add = [&](const char* name, MetricType type, const char* help,
                         auto value) -> prometheus::ClientMetric& {
      families.push_back({fmt::format("moose_{}", name), help, type});
      prometheus::ClientMetric& metric = families.back().metric.emplace_back();
      metric.counter.value = metric.gauge.value = static_cast<double>(value);
      return metric;
    };
    constexpr MetricType kCount = MetricType::Counter, kLevel = MetricType::Gauge;
    const SessionTotals totals = runner_.Totals();
    add("build_info", kLevel, "Always 1", 1).label = {{"version", std::string(Version())}};
    add("sessions_running", kLevel, "Sessions now running", runner_.Running().size());
    add("sessions_succeeded_total", kCount, "Sessions that ended well", totals.succeeded);
    add("sessions_failed_total", kCount, "Sessions that failed or lacked consent", totals.failed);
    add("careful_reruns_total", kCount, "Sessions whose fast checks tripped", totals.reran);
    add("session_seconds_total", kCount, "Time in successful sessions", totals.seconds);
    add("compile_seconds_total", kCount, "The part of that spent compiling",
        totals.compile_seconds);
    add("sent_bytes_total", kCount, "Bytes sent to peers in successful sessions",
        totals.bytes_sent);
    add("rounds_total", kCount, "Rounds in successful sessions", totals.rounds);
    if (transport_.options().credentials) {
      add("certificate_expiry_timestamp_seconds", kLevel, "When the certificate in use expires",
          absl::ToUnixSeconds(transport_.certificate_expiry()));
    }
    return families;
  }

 private:
  const Transport& transport_;
  const SessionRunner& runner_;
};

class Server final : public MetricsServer {
 public:
  Server(const std::string& address, std::shared_ptr<Snapshot> snapshot)
      : snapshot_(std::move(snapshot)),
        exposer_({"listening_ports", address, "num_threads", "2", "request_timeout_ms", "2000"}) {
    exposer_.RegisterCollectable(snapshot_);
  }

  int port() const override { return exposer_.GetListeningPorts().front(); }

 private:
  const std::shared_ptr<Snapshot> snapshot_;
  prometheus::Exposer exposer_;
};

}  // namespace

StatusOr<std::unique_ptr<MetricsServer>> MetricsServer::Create(const std::string& address,
                                                               const Transport& transport,
                                                               const SessionRunner& runner) try {
  return std::make_unique<Server>(address, std::make_shared<Snapshot>(transport, runner));
} catch (const std::exception&) {
  return Error(StatusCode::kUnavailable,
               "cannot serve metrics on {}: it must be a free ADDRESS:PORT of this machine",
               address);
}

}  // namespace moose
