// AES-128 and one-block GCM messages under a shared key.
//
// A key, block or tag is 128 bits along axis 0, which spell its bytes as a big-endian number,
// lowest bit first. Privacy: the only messages are Deals and Opens.
#pragma once

#include <vector>

#include "protocols/shared.h"

namespace moose {

class SharedAes {
 public:
  // Expands the key, alongside the rounds of the first block. Cost: 2160 bits for each key.
  explicit SharedAes(const Shared& key);

  // The keys' shape must broadcast to that of the blocks. Cost: 30 rounds, 8640 bits.
  Shared Encrypt(const Shared& blocks) const;

  // `nonce` has 96 bits. Cost: as Encrypt.
  Shared DecryptGcm(const Shared& nonce, const Shared& ciphertext) const;

  // The bit that says whether `tag` is not that of the message. Cost: 34 rounds; a block and
  // about 1100 bits, and another block for each key.
  Shared IsForged(const Shared& nonce, const Shared& ciphertext, const Shared& tag) const;

 private:
  Trio& trio_;
  Dims key_dims_;
  std::vector<Opened> round_keys_;  // Planes.
};

}  // namespace moose
