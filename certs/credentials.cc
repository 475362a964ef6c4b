#include "certs/credentials.h"

#include <fmt/chrono.h>
#include <openssl/x509v3.h>

#include "certs/pem.h"

namespace moose {
namespace {

namespace fs = std::filesystem;

// Moose's workers look for `host_port.crt`, and its cometctl for `host:port.crt`.
fs::path FindFile(const fs::path& dir, std::string_view identity, std::string_view extension) {
  const fs::path verbatim = dir / fmt::format("{}.{}", identity, extension);
  std::error_code error;
  return fs::exists(verbatim, error) ? verbatim : FileOf(dir, identity, extension);
}

std::string CommonName(const X509& certificate) {
  const X509_NAME* subject = X509_get_subject_name(&certificate);
  const int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  if (index < 0) return "";
  unsigned char* text = nullptr;
  const int size =
      ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
  std::string name(reinterpret_cast<char*>(text), std::max(size, 0));
  OPENSSL_free(text);
  return name;
}

std::string Date(const ASN1_TIME* time) {
  std::tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  return fmt::format("{:%Y-%m-%d %H:%M} UTC", parts);
}

void FreeStack(STACK_OF(X509) * stack) { sk_X509_free(stack); }

Status Verify(const std::vector<Certificate>& chain, const fs::path& file,
              const std::vector<Certificate>& authorities, const fs::path& authorities_file) {
  const Owned<X509_STORE, X509_STORE_free> store(X509_STORE_new());
  const Owned<STACK_OF(X509), FreeStack> intermediates(sk_X509_new_null());
  const Owned<X509_STORE_CTX, X509_STORE_CTX_free> context(X509_STORE_CTX_new());
  for (const Certificate& authority : authorities)
    X509_STORE_add_cert(store.get(), authority.get());
  for (const Certificate& link : chain) sk_X509_push(intermediates.get(), link.get());
  MOOSE_CHECK(X509_STORE_CTX_init(context.get(), store.get(), chain[0].get(), intermediates.get()));
  if (X509_verify_cert(context.get()) == 1) return OkStatus();

  const X509* culprit = X509_STORE_CTX_get_current_cert(context.get());
  const std::string subject = culprit == nullptr || culprit == chain[0].get()
                                  ? file.string()
                                  : fmt::format("the authority that signed {}", file.string());
  switch (const int fault = X509_STORE_CTX_get_error(context.get())) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
      return InvalidArgument("{} expired on {}; issue a new certificate", subject,
                             Date(X509_get0_notAfter(culprit)));
    case X509_V_ERR_CERT_NOT_YET_VALID:
      return InvalidArgument("{} is not valid until {}; check this machine's clock", subject,
                             Date(X509_get0_notBefore(culprit)));
    default:
      return InvalidArgument("{} is not signed by the authority in {} ({})", file.string(),
                             authorities_file.string(), X509_verify_cert_error_string(fault));
  }
}

std::string ToPem(const std::vector<Certificate>& certificates) {
  std::string pem;
  for (const Certificate& certificate : certificates) pem += moose::ToPem(*certificate);
  return pem;
}

}  // namespace

StatusOr<Credentials> LoadCredentials(const fs::path& dir, std::string_view identity) {
  const fs::path authorities_file = dir / "ca.crt";
  const fs::path file = FindFile(dir, identity, "crt");
  auto chain = ReadCertificates(file);
  if (absl::IsNotFound(chain.status())) {
    return Error(StatusCode::kNotFound, "{}; `moose certs init {} {}` issues a certificate",
                 Message(chain.status()), dir.string(), identity);
  }
  RETURN_IF_ERROR(chain.status());
  const X509& certificate = *chain->front();
  ASSIGN_OR_RETURN(const auto authorities, ReadCertificates(authorities_file));
  if (const std::string name = CommonName(certificate); name != identity) {
    return InvalidArgument("{} bears the common name '{}', not '{}'", file.string(), name,
                           identity);
  }
  ASSIGN_OR_RETURN(const auto key, ReadPrivateKey(FindFile(dir, identity, "key"), certificate));
  RETURN_IF_ERROR(Verify(*chain, file, authorities, authorities_file));
  return Credentials{std::string(identity), ToPem(authorities), ToPem(*chain), ToPem(*key)};
}

}  // namespace moose
