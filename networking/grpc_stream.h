// The two ends of a raw gRPC stream.
#pragma once

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/generic/generic_stub.h>

#include <memory>
#include <vector>

#include "networking/link.h"

namespace moose {

template <typename Context>
class GrpcStream : public Stream, public std::enable_shared_from_this<GrpcStream<Context>> {
 public:
  explicit GrpcStream(EventLoop& loop) : loop_(loop) {}

  void Read(std::function<void(bool, Slices)> then) override {
    Fetch(&incoming_, Then([this, then = std::move(then)](bool ok) {
      std::vector<grpc::Slice> slices;
      ok = ok && incoming_.Dump(&slices).ok();
      incoming_.Clear();
      std::vector<std::string_view> views;
      views.reserve(slices.size());
      for (const grpc::Slice& slice : slices) {
        views.emplace_back(reinterpret_cast<const char*>(slice.begin()), slice.size());
      }
      then(ok, views);
    }));
  }

  // The slices borrow the buffers, and gRPC encrypts straight from them.
  void Write(std::vector<Buffer> message, std::function<void(bool)> then) override {
    std::vector<grpc::Slice> slices;
    slices.reserve(message.size());
    for (const Buffer& bytes : message) {
      slices.emplace_back(
          bytes.data(), bytes.size(), [](void* owner) { delete static_cast<Buffer*>(owner); },
          new Buffer(bytes));
    }
    Send(grpc::ByteBuffer(slices.data(), slices.size()), Then(std::move(then)));
  }

  void Cancel() override { context.TryCancel(); }

  // A tag that keeps the stream alive until its operation ends.
  void* Then(std::function<void(bool)> then) {
    return loop_.Then(
        [self = this->shared_from_this(), then = std::move(then)](bool ok) { then(ok); });
  }

  Context context;

 private:
  virtual void Fetch(grpc::ByteBuffer* message, void* tag) = 0;
  virtual void Send(const grpc::ByteBuffer& message, void* tag) = 0;

  EventLoop& loop_;
  grpc::ByteBuffer incoming_;
};

class DialledStream final : public GrpcStream<grpc::ClientContext> {
 public:
  using GrpcStream::GrpcStream;

  void Finish() override { Cancel(); }

  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call;
  grpc::Status status;

 private:
  void Fetch(grpc::ByteBuffer* message, void* tag) override { call->Read(message, tag); }
  void Send(const grpc::ByteBuffer& message, void* tag) override { call->Write(message, tag); }
};

class AcceptedStream final : public GrpcStream<grpc::GenericServerContext> {
 public:
  using GrpcStream::GrpcStream;

  void Finish() override { FinishWith(OkStatus()); }
  void FinishWith(const Status& status) {
    call.Finish({static_cast<grpc::StatusCode>(status.code()), Message(status)}, Then([](bool) {}));
  }

  grpc::GenericServerAsyncReaderWriter call{&context};

 private:
  void Fetch(grpc::ByteBuffer* message, void* tag) override { call.Read(message, tag); }
  void Send(const grpc::ByteBuffer& message, void* tag) override { call.Write(message, tag); }
};

}  // namespace moose
