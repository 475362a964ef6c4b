#include <gmock/gmock.h>
#include <openssl/evp.h>

#include <random>

#include "tests/support/program_text.h"

namespace moose::test {
namespace {

using testing::HasSubstr;
using Bytes = std::vector<uint8_t>;

// Nonce, block and tag.
Bytes Seal(const Bytes& key, Bytes message, int128 plaintext) {
  Bytes block(16);
  for (int i = 0; i < 16; ++i) block[i] = static_cast<uint8_t>(plaintext >> (120 - 8 * i));
  message.resize(44);
  EVP_CIPHER_CTX* context = EVP_CIPHER_CTX_new();
  int size = 0;
  EVP_EncryptInit_ex(context, EVP_aes_128_gcm(), nullptr, key.data(), message.data());
  EVP_EncryptUpdate(context, &message[12], &size, block.data(), 16);
  EVP_EncryptFinal_ex(context, block.data(), &size);
  EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, 16, &message[28]);
  EVP_CIPHER_CTX_free(context);
  return message;
}

Tensor Unpacked(const std::vector<Bytes>& columns, int rows, Dims dims) {
  Bytes bits;
  for (int row = 0; row < rows; ++row) {
    for (const Bytes& column : columns) bits.push_back(column[row / 8] >> (7 - row % 8) & 1);
  }
  dims.insert(dims.begin(), rows);
  return Tensor::Of({DType::kBit, dims}, bits);
}

struct Messages {
  // The keys repeat along the leading axes that `key_dims` lacks.
  Messages(const Dims& dims, const Dims& key_dims, bool tagged) : tagged(tagged) {
    std::mt19937_64 random(ElementCount(dims) + 7 * key_dims.size());
    const auto bytes = [&](size_t count) {
      Bytes drawn(count);
      for (uint8_t& byte : drawn) byte = static_cast<uint8_t>(random());
      return drawn;
    };
    std::vector<Bytes> keys(ElementCount(key_dims)), sealed;
    for (Bytes& each : keys) each = bytes(16);
    for (int64_t i = 0; i < ElementCount(dims); ++i) {
      const uint128 high = random();
      plain.push_back(static_cast<int128>(high << 64 | random()) >> i % 100);
      sealed.push_back(Seal(keys[i % keys.size()], bytes(12), plain.back()));
    }
    key = Unpacked(keys, 128, key_dims);
    ciphertext = Unpacked(sealed, tagged ? 352 : 224, dims);
  }

  ProgramText Program(const std::string& placement, const std::string& key_owner = "alice",
                      const std::string& owner = "bob", const std::string& type = kWide) const {
    ProgramText p;
    const auto k = p.Input(key, key_owner, "AesKey");
    const auto c = p.Input(ciphertext, owner, "AesTensor");
    p.Output(p.Add(tagged ? "Decrypt{tagged = true}" : "Decrypt", {k, c}, type, placement));
    return p;
  }

  void ExpectDecrypted(const ProgramText& program) const {
    const StatusOr<RunResult> result = program.Run();
    ASSERT_TRUE(result.ok()) << result.status();
    const Tensor& y = result->outputs.at("y");
    EXPECT_EQ(y.type().bits, 40);
    EXPECT_EQ(y.dims(), Dims(ciphertext.dims().begin() + 1, ciphertext.dims().end()));
    EXPECT_TRUE(std::ranges::equal(y.elements<int128>(), plain)) << program.text();
  }

  bool tagged;
  Tensor key, ciphertext;
  std::vector<int128> plain;
};

const std::string kPlacements[] = {Host("carole"), kTrio};

TEST(Decrypt, AgreesWithOpenSslForEveryShapeOfKey) {
  const std::pair<Dims, Dims> shapes[] = {{{}, {}},   {{65}, {65}},     {{5, 3}, {3}},
                                          {{63}, {}}, {{2, 2}, {1, 1}}, {{0}, {}}};
  for (const auto& [dims, key_dims] : shapes) {
    for (const bool tagged : {false, true}) {
      const Messages messages(dims, key_dims, tagged);
      for (const std::string& place : kPlacements)
        messages.ExpectDecrypted(messages.Program(place));
    }
  }
}

TEST(Decrypt, AnyoneMayOwnTheKeyOrTheCiphertext) {
  const Messages messages({3}, {}, true);
  const std::string owners[] = {"alice", "bob", "carole", "dave"};
  for (int i = 0; i < 4; ++i) {
    messages.ExpectDecrypted(messages.Program(kTrio, owners[i], owners[(i + 1) % 4]));
    messages.ExpectDecrypted(messages.Program(kTrio, owners[i], owners[i]));
  }
}

TEST(Decrypt, AChangedBitInAnyPartFailsUnderEveryGuard) {
  for (const int row : {0, 95, 96, 223, 224, 351, /*Of the key:*/ -1}) {
    const Messages messages({3}, {}, true);
    (row < 0 ? messages.key : messages.ciphertext).elements<uint8_t>()[std::abs(3 * row + 1)] ^= 1;
    for (const std::string& placement : kPlacements) {
      for (const Guard guard : {Guard::kFast, Guard::kOff}) {
        EXPECT_THAT(Message(messages.Program(placement).Run(guard).status()),
                    testing::AllOf(HasSubstr("v2 = Decrypt"), HasSubstr("a tag does not match")))
            << row << placement;
      }
    }
  }
}

TEST(Decrypt, APlaintextIsCheckedBeforeItIsMultiplied) {
  const Messages messages({2}, {}, false);
  for (const std::string& placement : kPlacements) {
    ProgramText p = messages.Program(placement);
    p.Output(p.Add("Mul", {{"v2", kWide}, {"v2", kWide}}, "", placement), "square");
    EXPECT_THAT(Message(p.Run().status()), HasSubstr("overflow"));
  }
}

struct Traffic {
  int64_t rounds = 0, bits = 0;
};

Traffic TrafficOf(const ProgramText& program) {
  Traffic traffic;
  const RunResult result = program.Run().value();
  for (const auto& [role, stats] : result.stats) {
    traffic.rounds = std::max(traffic.rounds, stats.rounds);
    traffic.bits += 8 * stats.bytes_sent;
  }
  return traffic;
}

TEST(Decrypt, ABlockKeepsToItsBudget) {
  constexpr int64_t kCount = 64;
  const auto per_element = [](const auto& program_for) {
    const Traffic few = TrafficOf(program_for(kCount)), more = TrafficOf(program_for(2 * kCount));
    return Traffic{more.rounds, (more.bits - few.bits) / kCount};
  };
  // Sharing 128 bits, making a number of them and revealing it.
  const Traffic around = per_element([](int64_t count) {
    ProgramText p;
    const auto bits = p.Input(Messages({count}, {count}, false).key, "bob", "HostBitArray128");
    const auto shared = p.Add("Share", {bits}, "ReplicatedBitArray128");
    p.Output(p.Add("BitCompose", {shared}, "ReplicatedRing128Tensor"));
    return p;
  });
  const auto decrypting = [&](bool one_key, bool tagged) {
    const Traffic all = per_element([&](int64_t count) {
      return Messages({count}, one_key ? Dims() : Dims{count}, tagged).Program(kTrio);
    });
    const int other_inputs = 96 + (one_key ? 0 : 128) + (tagged ? 128 : 0);
    return Traffic{all.rounds - around.rounds, all.bits - around.bits - other_inputs};
  };
  EXPECT_LE(decrypting(true, false).rounds, 30);
  EXPECT_LE(decrypting(true, false).bits, 8640);
  EXPECT_LE(decrypting(false, false).bits, 8640 + 2160);
  EXPECT_LE(decrypting(true, true).rounds, 37);
  EXPECT_LE(decrypting(true, true).bits, 2 * 8640 + 1100);
}

TEST(Decrypt, WrongShapesAndTypesAreNamed) {
  for (const std::string& placement : kPlacements) {
    const auto error = [&](const Messages& messages, const std::string& type = kWide) {
      return Message(messages.Program(placement, "alice", "bob", type).Run().status());
    };
    Messages messages({3}, {2}, true);
    EXPECT_THAT(error(messages), HasSubstr("key of shape [128,2] does not suit"));
    EXPECT_THAT(error(messages, kNarrow), HasSubstr("the result is Fixed128(24, 40)"));
    messages.tagged = false;
    EXPECT_THAT(error(messages), HasSubstr("a tag only with `tagged = true`"));
    messages.key = messages.ciphertext;
    EXPECT_THAT(error(messages), HasSubstr("its first axis must hold 128 bits"));
  }
}

}  // namespace
}  // namespace moose::test
