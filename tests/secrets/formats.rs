//! Credentials that are hidden in results and in errors. The last filling of each template is the secret.

use resilience::{Signal, ToolError, hide_secrets};
use serde_json::{Value, json};

use crate::support::{File, assemble, toolbox};

/// Keys that need no context.
const KEYS: &str = "sk-‹a48› sk-proj-‹a20›_‹a60› sk-ant-api03-‹a93›AA sk-or-v1-‹h64› gsk_‹a52› xai-‹a80› \
    pplx-‹a48› hf_‹a34› r8_‹a37› nvapi-‹a64› csk-‹a48› tvly-‹a32› pcsk_‹a6›_‹a60› lsv2_pt_‹h32›_‹h10› \
    ABSK‹b120› AKIA‹u16› ASIA‹u16› AIza‹a35› GOCSPX-‹a28› ya29.‹a90› 1//0‹a80› LTAI‹a20› dop_v1_‹h64› \
    v1.0-‹h24›-‹h146› HRKU-AA‹a58› fo1_‹a43› nfp_‹a36› sha256~‹a43› tskey-auth-‹a12›-‹a32› pul-‹h40› \
    ghp_‹a36› gho_‹a36› ghs_‹a36› github_pat_‹a22›_‹a59› glpat-‹a20› glrt-‹a20› ATATT3‹a186› npm_‹a36› \
    pypi-AgEI‹a90› rubygems_‹h48› CLOJARS_‹h60› oy2‹a43› dckr_pat_‹a27› AKCp‹a69› squ_‹h40› \
    PMAK-‹h24›-‹h34› hvs.‹a90› dp.pt.‹a43› ops_eyJ‹b250› AGE-SECRET-KEY-1‹u58› dapi‹h32› \
    pscale_pw_‹a43› sbp_‹h40› glc_‹b60› glsa_‹a32›_‹h8› NRAK-‹u27› sntryu_‹h64› dt0c01.‹u24›.‹u64› \
    sk_live_‹a24› rk_live_‹a99› whsec_‹a32› sq0atp-‹a22› shpat_‹h32› shippo_live_‹h40› EZAK‹a54› \
    xoxb-‹d12›-‹d12›-‹a24› xapp-1-‹u11›-‹d13›-‹h64› SG.‹a22›.‹a43› key-‹h32› xkeysib-‹h64›-‹a16› SK‹h32› \
    lin_api_‹a40› ntn_‹a46› figd_‹a40› eyJ‹a33›.eyJ‹a60›.‹a43› ‹d10›:AA‹a33› ‹a3›8Q~‹a34› \
    ‹a14›.atlasv1.‹a67› pat‹a14›.‹h64› ‹h32›-us14 MT‹a24›.‹a6›.‹a38› LS0tLS1CRUdJTiBQUklWQVRF‹b200›";

const SURROUNDINGS: &[&str] = &[
    "§",
    "use § now",
    "X=§\n",
    "new(\"§\")",
    "-§",
    "a\n§.",
    "é§é",
    "/v1/§/x",
    "\u{1b}[31m§\u{1b}[0m",
];

/// Secrets that are known by their place.
const PLACES: &[&str] = &[
    "DB_PASSWORD=‹a12›",
    "export JWT_SECRET='‹a12›'",
    "PGPASSWORD=‹a12› psql -h db",
    "SMTP_PASS=p@$$(‹a12›;#",
    "ADMIN_PASSWORD=\"two words ‹a12›\"",
    ".env:3:AWS_SECRET_ACCESS_KEY=‹b40›",
    "     7\tDATADOG_KEY=‹h32›",
    "CIRCLE_TOKEN=‹h40›",
    "aws_secret_access_key = ‹b40›",
    "spring.datasource.password=‹a12›",
    "db:\n  password: ‹a12›\n  port: 5432",
    "- name: DB_PASSWORD\n  value: \"‹a12›\"",
    "    client-key-data: ‹b200›",
    "token = \"‹a32›\"",
    "const API_KEY: &str = \"‹a32›\";",
    "'password' => '‹a12›',",
    "//registry.npmjs.org/:_authToken=‹h32›",
    r#"{"clientSecret": "‹a20›", "id": 7}"#,
    r#"{"access_token":"‹a20›"}"#,
    r#"{"auths": {"ghcr.io": {"auth": "‹b40›"}}}"#,
    r#"{"name":"X-Api-Key","value":"‹a20›"}"#,
    r#"[("x-api-key", "‹a32›")]"#,
    r#"Config { password: Some("‹a12›") }"#,
    r#"query: Some("key=‹a12›")"#,
    "DB_PASSWORD_READONLY=‹a16›",
    "API_KEY_OPENAI=‹a16›",
    "JWT_SECRET_CURRENT=‹a16›",
    "PASSWORD_DB=‹a16›",
    "TOKEN_GITHUB=‹a16›",
    "GITHUB_PAT=‹a16›",
    "stripe_key: ‹a16›",
    "PAGERDUTY_TOKEN=‹a16›",
    "NEXTCLOUD_TOKEN=‹a16›",
    "WEBSITE_TOKEN=‹a16›",
    "telegram_token: ‹a16›",
    r#"{"hfToken": "‹a16›"}"#,
    "  POSTGRES_PASSWORD: ${PG:-‹a16›}",
    "DB_PASSWORD=\"${A:-${B-‹a16›}}\"",
    "run ${DB_PASSWORD:-‹a16›}",
    "DB_PASSWORD= ‹a16›",
    "DB_PASSWORD=my long phrase ‹d8›",
    "define( 'DB_PASSWORD', '‹a16›' );",
    "password: |\n  ‹a16›",
    "db:\n  password: >-\r\n    ‹a16›\r\n    ‹a16›",
    "  password:\n    ‹a16›",
    "password: &pw ‹a16›",
    "DB_PASSWORD=ab'‹a16›",
    "DB_PASSWORD=ab\"‹a16›",
    "3:- name: DB_PASSWORD\n4-  value: ‹a16›",
    "k/a.yml:3:- name: DB_PASSWORD\nk/a.yml-4-  value: ‹a16›",
    "     3\tpassword: |\n     4\t  ‹a16›",
    ".env:DB_\u{1b}[01;31m\u{1b}[KPASSWORD\u{1b}[m\u{1b}[K=‹a16›",
    "<password>‹a12›</password>",
    "Authorization: Bearer ‹a32›",
    "> authorization: Basic ‹b24›",
    "X-Api-Key: ‹a20›",
    "Set-Cookie: sid=‹a24›; Path=/",
    "postgres://app:‹a12›@db:5432/shop",
    "redis://:a/b?‹a12›@cache",
    "mongodb+srv://app:p@‹a12›@cluster.example.net/shop?w=1",
    "https://‹h40›@example.com/repo.git",
    "app:‹a12›@tcp(db:3306)/shop",
    "host=db user=app password=‹a12› sslmode=require",
    "Server=db;User Id=sa;Password=‹a12›;",
    "AccountName=a;AccountKey=‹b86›==;EndpointSuffix=b",
    "jdbc:mysql://db/shop?user=app&password=‹a12›&ssl=true",
    "https://api.example.com/v1?api_key=‹h32›&q=1",
    "https://hooks.slack.com/services/T‹u10›/B‹u10›/‹a24›",
    "https://discord.com/api/webhooks/‹d18›/‹a68›",
    "https://api.telegram.org/bot‹d10›:AA‹a33›/sendMessage",
    "mysql -u root -p‹a12› shop",
    "mysqldump -p'‹a12›' shop",
    "sshpass -p ‹a12› ssh db",
    "curl -s -u app:‹a12› example.com",
    "deploy --password ‹a12› --force",
    "machine example.com login app password ‹a12›",
    "ALTER USER app PASSWORD '‹a12›';",
    "CREATE USER app IDENTIFIED BY '‹a12›';",
    "-----BEGIN ‹u0›PRIVATE KEY-----\n‹b64›\n‹b64›\n-----END PRIVATE KEY-----",
    "1:-----BEGIN ‹u0›RSA PRIVATE KEY-----\n2:‹b64›\n3:‹a10›==\n4:-----END RSA PRIVATE KEY-----",
    "-----BEGIN ‹u0›PGP PRIVATE KEY BLOCK-----\nVersion: 2\n\n‹b64›\n‹b64›",
];

fn templates() -> impl Iterator<Item = String> {
    let keys =
        KEYS.split(' ').flat_map(|key| SURROUNDINGS.iter().map(|text| text.replace('§', key)));
    keys.chain(PLACES.iter().flat_map(|place| [place.to_string(), format!("A=1\n{place}\nB=2\n")]))
}

#[tokio::test]
async fn each_format_is_hidden_in_results_and_in_errors() {
    assert_eq!((KEYS.split(' ').count(), PLACES.len()), (82, 81), "the manual gives these numbers");
    let (file, mut rng) = (File::new(""), fastrand::Rng::with_seed(1));
    let (tools, mut leaks) = (toolbox([file.reader()]), Vec::new());
    for template in templates() {
        let (text, secret) = assemble(&template, &mut rng);
        let once = json!({ "content": text }).to_string();
        let twice = json!({ "body": once }).to_string();
        for (depth, text) in [text, once, twice].into_iter().enumerate() {
            file.set(text.clone());
            let outcome = tools.call("read", "{}").await;
            let error = ToolError::new(Signal::Rejected, &text);
            let shown = format!("{outcome:?}\n{} {error}", error.feedback());
            if shown.contains(&secret[..8]) || shown.contains(&secret[secret.len() - 8..]) {
                leaks.push(outcome.text().to_owned());
                break;
            }
            assert!(depth == 0 || serde_json::from_str::<Value>(outcome.text()).is_ok(), "{text}");
            assert_eq!(outcome.value::<String>().unwrap(), text);
        }
    }
    assert!(leaks.is_empty(), "{leaks:#?}");
}

#[test]
fn only_the_secret_goes() {
    for template in [
        "POSTGRES_PASSWORD=§\nPORT=1",
        "db:\n  password: § # rotated\n",
        "[client]\npassword = §\n",
        "postgres://app:§@db/shop?x=a@b",
        "Server=db;Pwd=§;Pooling=true",
        r#"{"env":"A=1\nDB_PASSWORD=§\nB=2","password":"§"}"#,
        "mysql -p§ -e 'select 1'",
        "password: ${PG:-§}\nport: 1",
        "db:\n  password: |\n    §\n  port: 1",
        "password: &pw §\nport: 1",
        "PGPASSWORD=§ psql -h db",
        "DB_\u{1b}[31mPASSWORD\u{1b}[0m=§\nPORT=1",
    ] {
        for weak in ["swordfish", "SECRET7", "hunter2", "123456", "pässwört"] {
            assert_eq!(
                hide_secrets(&template.replace('§', weak)),
                template.replace('§', "[redacted]")
            );
        }
    }
    assert_eq!(hide_secrets(r#"{"password":123456,"n":1}"#), r#"{"password":"[redacted]","n":1}"#);
    assert_eq!(hide_secrets("mysql -pSECRET shop"), "mysql -p[redacted] shop");
    for weak in ["correct horse staple", "secret", "john.doe", "$ecretWord"] {
        assert_eq!(hide_secrets(&format!("DB_PASSWORD={weak}\n")), "DB_PASSWORD=[redacted]\n");
    }
}

#[test]
fn an_error_loses_short_secrets() {
    for template in [
        "user=ann&pin=§",
        "password: §",
        "/a?k=§",
        "ssh://git:§@host",
        "PRIMARY_KEY=a§b7c8d9",
        "/a?a=1&session_id=§",
        "/a?q=x§y&b=2",
        "--password §",
    ] {
        let error = ToolError::new(Signal::Rejected, template.replace('§', "4711"));
        assert!(!error.feedback().contains("4711"), "{template}");
    }
}

#[test]
fn an_error_loses_a_token_in_any_path() {
    let mut rng = fastrand::Rng::with_seed(2);
    for template in ["http://chat.internal/hooks/‹h26›", "(https://example.com/notify/‹a32›)"]
    {
        let (text, secret) = assemble(template, &mut rng);
        assert!(!ToolError::new(Signal::Rejected, &text).to_string().contains(&secret), "{text}");
    }
}

#[test]
fn no_text_panics_or_breaks_json() {
    let pieces = "password|PASSWORD|token|key|Cookie|Authorization|Bearer |://|:\\/|https|@|@tcp(|mysql |-p|curl |-u \
        |-----BEGIN |PRIVATE KEY-----|-----END|sk-|eyJ|AA|aB3dE5gH7jK9mN1pQ2sT|hunter2|123|value|Some(|[redacted]\
        |=|:|\"|'|\\|\\n|\\u00|%2|\n| |,|;|.|/|?|&|<|>|{|}|[|(|é|日|😀|→|\u{1b}|\u{1b}[0m|${A:-|: >\n  |4-|_PAT\
        |:5432:|:*:|a:|pass|SALT|?=|??|getenv(|variable \"|default|\"\"\"|`|)| +|--password |Mot de passe|\\ud83d\
        |<password>|</|</key>|<a name=|<![CDATA[|]]>|IDENTIFIED | BY |d by '|: str = |[] = |r#|- |api_keys|.set";
    let (pieces, mut rng) = (Vec::from_iter(pieces.split('|')), fastrand::Rng::with_seed(3));
    assert_eq!(hide_secrets("a=1;password={é"), "a=1;password={é");
    for _ in 0..20_000 {
        let text: String =
            (0..rng.usize(..24)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        _ = ToolError::new(Signal::Rejected, &text);
        let pretty = format!("{:#}", json!({ "a": [text, text], "password": rng.u32(..) }));
        serde_json::from_str::<Value>(&hide_secrets(&pretty)).expect(&pretty);
        let json = json!({ "password": rng.u32(..), "text": text, "kept": [1] }).to_string();
        let hidden: Value = serde_json::from_str(&hide_secrets(&json)).expect(&json);
        assert_eq!(hidden["kept"], json!([1]), "{json}");
    }
}
