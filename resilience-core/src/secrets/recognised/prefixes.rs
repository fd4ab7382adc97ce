//! How the keys of well-known services begin. The table is model-written, after the public rules of
//! gitleaks and from memory. Keys that are meant to be published are left out.

use std::ops::RangeInclusive;

#[derive(Clone, Copy)]
pub(super) enum Alphabet {
    Hex,
    /// Capitals and digits.
    Upper,
    Alphanumeric,
    /// Also `-` and `_`.
    Url,
    /// Also `-`, `_` and `.`.
    Dotted,
    /// Also `-`, `_`, `+`, `/` and `=`.
    Base64,
}

impl Alphabet {
    pub(super) fn has(self, byte: u8) -> bool {
        let others: &[u8] = match self {
            Self::Hex => return byte.is_ascii_hexdigit(),
            Self::Upper => return byte.is_ascii_uppercase() || byte.is_ascii_digit(),
            Self::Alphanumeric => b"",
            Self::Url => b"-_",
            Self::Dotted => b"-_.",
            Self::Base64 => b"-_+/=",
        };
        byte.is_ascii_alphanumeric() || others.contains(&byte)
    }
}

use Alphabet::{Alphanumeric, Base64, Dotted, Hex, Upper, Url};

/// Services lengthen their keys, so only a prefix that could be part of anything has an upper bound.
const ANY: usize = usize::MAX;

/// Prefixes, and the alphabet and the length of what follows them.
#[rustfmt::skip]
pub(super) const FORMATS: &[(&[&str], Alphabet, RangeInclusive<usize>)] = &[
    // Models and search.
    (&["sk-"], Url, 17..=ANY),                                  // OpenAI, Anthropic, OpenRouter, DeepSeek
    (&["gsk_"], Alphanumeric, 32..=ANY),                        // Groq
    (&["xai-"], Alphanumeric, 32..=ANY),                        // xAI
    (&["pplx-"], Alphanumeric, 32..=ANY),                       // Perplexity
    (&["hf_", "api_org_"], Alphanumeric, 30..=ANY),             // Hugging Face
    (&["r8_"], Alphanumeric, 32..=ANY),                         // Replicate
    (&["nvapi-"], Url, 32..=ANY),                               // NVIDIA
    (&["csk-"], Alphanumeric, 40..=ANY),                        // Cerebras
    (&["tvly-"], Url, 24..=ANY),                                // Tavily
    (&["pcsk_"], Url, 40..=ANY),                                // Pinecone
    (&["lsv2_pt_", "lsv2_sk_"], Url, 32..=ANY),                 // LangSmith
    (&["ABSK"], Base64, 100..=300),                             // Amazon Bedrock
    (&["bedrock-api-key-"], Base64, 28..=ANY),
    // Clouds and hosting.
    (&["AKIA", "ASIA", "ABIA", "ACCA"], Upper, 16..=16),        // AWS
    (&["AIza"], Url, 30..=40),                                  // Google
    (&["GOCSPX-"], Url, 24..=ANY),
    (&["ya29."], Dotted, 20..=ANY),
    (&["1//0"], Url, 40..=ANY),
    (&["LTAI"], Alphanumeric, 16..=20),                         // Alibaba Cloud
    (&["dop_v1_", "doo_v1_", "dor_v1_"], Hex, 64..=ANY),        // DigitalOcean
    (&["v1.0-"], Url, 171..=171),                               // Cloudflare
    (&["HRKU-"], Url, 32..=ANY),                                // Heroku
    (&["fo1_"], Url, 43..=ANY),                                 // Fly.io
    (&["fm1a_", "fm1r_", "fm2_"], Base64, 100..=ANY),
    (&["nfp_"], Alphanumeric, 32..=ANY),                        // Netlify
    (&["tk-us-"], Url, 48..=ANY),                               // Scalingo
    (&["sha256~"], Url, 43..=43),                               // OpenShift
    (&["tskey-"], Url, 24..=ANY),                               // Tailscale
    (&["pul-"], Hex, 40..=ANY),                                 // Pulumi
    (&["ico-"], Alphanumeric, 32..=32),                         // Infracost
    // Code and packages.
    (&["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], Alphanumeric, 20..=ANY), // GitHub
    (&["github_pat_"], Url, 22..=ANY),
    (&["glpat-", "gldt-", "glptt-", "glrt-", "glcbt-", "glft-", "glffct-", "glimt-", "glagent-",
       "gloas-", "glsoat-"], Dotted, 20..=ANY),                 // GitLab
    (&["GR1348941"], Url, 20..=ANY),
    (&["ATATT3", "ATCTT3"], Base64, 40..=ANY),                  // Atlassian
    (&["ATBB"], Alphanumeric, 28..=40),                         // Bitbucket
    (&["npm_"], Alphanumeric, 30..=ANY),                        // npm
    (&["pypi-"], Url, 50..=ANY),                                // PyPI
    (&["rubygems_"], Hex, 48..=ANY),                            // RubyGems
    (&["CLOJARS_"], Alphanumeric, 60..=ANY),                    // Clojars
    (&["oy2"], Alphanumeric, 43..=43),                          // NuGet
    (&["dckr_pat_", "dckr_oat_"], Url, 24..=ANY),               // Docker Hub
    (&["AKCp"], Alphanumeric, 69..=69),                         // Artifactory
    (&["cmVmd"], Alphanumeric, 59..=59),
    (&["CCIPAT_"], Url, 40..=ANY),                              // CircleCI
    (&["bkua_"], Alphanumeric, 40..=ANY),                       // Buildkite
    (&["sgp_"], Url, 40..=ANY),                                 // Sourcegraph
    (&["squ_", "sqp_", "sqa_"], Hex, 40..=ANY),                 // SonarQube
    (&["PMAK-"], Url, 59..=ANY),                                // Postman
    (&["rdme_"], Alphanumeric, 70..=ANY),                       // ReadMe
    // Stores of secrets.
    (&["hvs.", "hvb.", "hvr."], Url, 24..=ANY),                 // Vault
    (&["dp.pt.", "dp.st.", "dp.sa.", "dp.ct."], Dotted, 40..=ANY), // Doppler
    (&["ops_eyJ"], Base64, 100..=ANY),                          // 1Password
    (&["AGE-SECRET-KEY-1"], Upper, 58..=ANY),                   // age
    (&["LS0tLS1CRUdJTiBQUklWQVRF", "LS0tLS1CRUdJTiBSU0EgUFJJVkFURS", "LS0tLS1CRUdJTiBFQyBQUklWQVRF",
       "LS0tLS1CRUdJTiBPUEVOU1NIIFBSSVZBVEUg"], Base64, 40..=ANY), // A private key in PEM, in base64
    // Data and monitoring.
    (&["dapi"], Hex, 32..=32),                                  // Databricks
    (&["pscale_pw_", "pscale_tkn_", "pscale_oauth_"], Dotted, 32..=ANY), // PlanetScale
    (&["sbp_"], Hex, 40..=ANY),                                 // Supabase
    (&["sb_secret_"], Url, 24..=ANY),
    (&["pnu_"], Alphanumeric, 36..=ANY),                        // Prefect
    (&["glc_"], Base64, 32..=ANY),                              // Grafana
    (&["glsa_"], Url, 41..=ANY),
    (&["eyJrIjoi"], Base64, 70..=ANY),
    (&["NRAK-", "NRII-"], Url, 27..=ANY),                       // New Relic
    (&["sntrys_"], Base64, 40..=ANY),                           // Sentry
    (&["sntryu_"], Hex, 64..=ANY),
    (&["dt0c01."], Dotted, 80..=ANY),                           // Dynatrace
    (&["phx_"], Alphanumeric, 40..=ANY),                        // PostHog
    // Payments and shops.
    (&["sk_live_", "sk_test_", "sk_prod_", "rk_live_", "rk_test_"], Alphanumeric, 12..=ANY), // Stripe
    (&["whsec_"], Base64, 24..=ANY),
    (&["sq0atp-", "sq0csp-"], Url, 22..=ANY),                   // Square
    (&["shpat_", "shpca_", "shppa_", "shpss_"], Alphanumeric, 32..=ANY), // Shopify
    (&["FLWSECK-", "FLWSECK_TEST-"], Url, 12..=ANY),            // Flutterwave
    (&["shippo_live_", "shippo_test_"], Hex, 40..=ANY),         // Shippo
    (&["EZAK", "EZTK"], Alphanumeric, 54..=54),                 // EasyPost
    (&["duffel_live_", "duffel_test_"], Url, 43..=ANY),         // Duffel
    // Messages and work.
    (&["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxe-", "xoxe.", "xoxc-", "xapp-"], Dotted, 15..=ANY), // Slack
    (&["SG."], Dotted, 60..=72),                                // SendGrid
    (&["key-"], Hex, 32..=32),                                  // Mailgun
    (&["xkeysib-"], Url, 64..=ANY),                             // Brevo
    (&["SK"], Hex, 32..=32),                                    // Twilio
    (&["lin_api_"], Alphanumeric, 40..=ANY),                    // Linear
    (&["ntn_"], Alphanumeric, 40..=ANY),                        // Notion
    (&["secret_"], Alphanumeric, 43..=43),
    (&["figd_"], Url, 32..=ANY),                                // Figma
    (&["pat-na1-", "pat-eu1-"], Url, 36..=36),                  // HubSpot
    (&["CFPAT-"], Url, 40..=ANY),                               // Contentful
    (&["tfp_"], Dotted, 59..=ANY),                              // Typeform
    (&["fio-u-"], Base64, 64..=ANY),                            // Frame.io
    (&["p8e-"], Url, 32..=32),                                  // Adobe
    (&["sk.eyJ"], Dotted, 60..=ANY),                            // Mapbox
];
