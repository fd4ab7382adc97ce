//! Passwords that a person chose, which only their place gives away.

use resilience::{Signal, ToolError, hide_secrets};
use serde_json::json;

const PLACES: &[&str] = &[
    "localhost:5432:shop:app:§",
    ".pgpass:2:db:7000:shop:app:§",
    "     1\t10.0.0.7:*:shop:app:§",
    "echo 'db:5432:shop:app:§' > ~/.pgpass",
    "MY_SALT=§",
    "network={\n\tssid=\"home\"\n\tpsk=\"§\"\n}",
    "key-mgmt=wpa-psk\npsk=§\n",
    "jdbc:oracle:thin:scott/§@//db:1521/shop",
    "requests.get(url, auth=(\"ann\", \"§\"))",
    "session.auth = ('ann', '§')",
    "HTTPBasicAuth(\n    \"ann\",\n    \"§\",\n)",
    "request.basic_auth(\"ann\", Some(\"§\"))",
    "req.SetBasicAuth(\"ann\", \"§\")",
    "{\"db_password\": {\n  \"sensitive\": true,\n  \"type\": \"string\",\n  \"value\": \"§\"\n}}",
    "\"adminPassword\":{\"value\":\"§\"}",
    "DB_PASSWORD ?= §",
    "DB_PASSWORD?=§",
    "export DB_PASSWORD = §",
    "db_password ?= §",
    "const s = process.env.X_SECRET || '§';",
    "x = process.env[\"DB_PASSWORD\"] ||\n   '§'",
    "os.getenv(\"X_PASSWORD\", \"§\")",
    "os.environ.get(\n    \"X_PASSWORD\",\n    \"§\",\n)",
    "os.environ.get(\"X_PASSWORD\") or \"§\"",
    "env::var(\"DB_PASSWORD\").unwrap_or_else(|_| \"§\".into())",
    "env::var(\"DB_PASSWORD\").unwrap_or(\"§\".to_string())",
    "ENV['DB_PASSWORD'] ||= '§'",
    "ENV.fetch(\"DB_PASSWORD\", \"§\")",
    "getenv('DB_PASSWORD') ?: '§'",
    "'password' => env('DB_PW2', '§'),",
    "password: process.env.PG || '§',",
    "add_argument(\"--password\", default=\"§\")",
    "{{ .Values.db.password | default \"§\" }}",
    "${X_PASSWORD:-§}",
    "${X_SECRET:-§}",
    "a ${X_PASSWORD-§} b",
    ": ${X_PASSWORD:=§}",
    "@Value(\"${db.password:§}\")",
    "url: postgres://app:${X_PASSWORD:-§}@db/x",
    "variable \"db_password\" {\n  description = \"The variable for x\"\n  type    = string\n  default = \"§\"\n}",
    "pass: §",
    "auth: { user: 'a@b.c', pass: '§' }",
    "PASS=§",
    "smtpPass: \"§\"",
    "password = '''§'''",
    "*:*:*:postgres:§\n",
    "db.example.com:25060:defaultdb:doadmin:§",
    "smtp:\n  user: bob\n  pass: §\n",
    "     1\tpassword = §\n",
    "// password: §\n",
    "default login bob password §",
    "env:\n  - name: DB_PASSWORD\n    value: §\n",
    "ENV DB_PASSWORD §\n",
    "command: redis-server --requirepass §\n",
    "     1\t# password: §\n",
    "setenv DB_PASSWORD §\n",
    "char password[] = \"§\";",
    "var password string = \"§\"",
    "val password: String? = \"§\"",
    "PASSWORD: Final[str] = \"§\"",
    "let password = r#\"§\"#;",
    "string password = @\"§\";",
    "#define WIFI_PASSWORD \"§\"",
    "source.setPassword(\"§\");",
    "builder.password(\"§\").build()",
    "    storePassword '§'",
    "alter user app with password '§';",
    "create user app identified by '§';",
    "CREATE USER app IDENTIFIED WITH mysql_native_password BY '§';",
    "command: [\"redis-server\", \"--requirepass\", \"§\"]",
    "<wsse:Password Type=\"text\">§</wsse:Password>",
    "<property name=\"connection.password\">§</property>",
    "<key>Password</key>\n<string>§</string>",
    "<password><![CDATA[§]]></password>",
    "<password>\n  §\n</password>",
];

/// A plain word would pass here.
const PLACES_OF_KEYS: &[&str] = &[
    "API key: §",
    "\"Jwt\": {\n  \"Key\": \"§\"\n}",
    "KEY=§",
    "WIFI_PSK=§",
    r#"{"d":"§","kty":"EC","x":"f83OJ3D2xF1Bg8vub9tLe1gH"}"#,
    r#"[{"kty": "oct", "k": "§"}, {"kty": "RSA", "e": "AQAB", "p": "§", "qi": "§"}]"#,
    "API_KEYS = [\"§\", \"§\"]",
    "\"api_keys\": [\n  \"§\",\n  \"§\"\n]",
    "api_keys:\n  - §\n  - §\nport: 1",
    "GOOGLE_CREDENTIALS=§",
    "#define API_KEY \"§\"",
    "client.apiKey(\"§\")",
    "aws configure set aws_secret_access_key §",
    "proxy_set_header X-Api-Key §;",
    "./app -token §",
    "args:\n  - --api-key\n  - §\n",
    "\"args\": [\n  \"--api-key\",\n  \"§\"\n]",
];

/// Each `§` is a part of one value.
const OVER_LINES: &[&str] = &[
    "DB_PASSWORD=\"§\n§\n§\"\nPORT=1",
    "API_SECRET='§\r\n§'\r\nPORT=1",
    "password: \"§\n  §\"\nport: 1",
    "password = \"\"\"\n§\n§\n\"\"\"\nport = 1",
    "const secret = `§\n§`;",
    "     1\tDB_PASSWORD=\"§\n     2\t§\"\n     3\tA=1",
    "SECRET_KEY = (\n    \"§\"\n    \"§\"\n)",
    "const apiKey =\n  \"§\" +\n  \"§\";",
];

#[track_caller]
fn assert_hidden(template: &str, secret: &str) {
    let text = template.replace('§', secret);
    assert_eq!(hide_secrets(&text), template.replace('§', "[redacted]"));
    let once = json!({ "content": text }).to_string();
    for text in [json!({ "body": once }).to_string(), once, text] {
        let shown = format!("{} {}", hide_secrets(&text), ToolError::new(Signal::Rejected, &text));
        assert!(!shown.contains(secret), "{shown}");
    }
}

#[test]
fn only_the_password_goes() {
    for template in PLACES {
        for secret in ["swordfish", "hunter2", "Zq8xK2mP9v"] {
            assert_hidden(template, secret);
        }
    }
}

#[test]
fn a_key_goes_where_a_word_would_stay() {
    PLACES_OF_KEYS.iter().for_each(|template| assert_hidden(template, "Zq8xK2mP9vLw4RtYb7Nc"));
}

#[test]
fn a_chosen_password_goes_under_a_loose_name() {
    assert_hidden("DB_PASSWORD_REPLICA=§", "Summer2024!");
    assert_hidden("NEO4J_AUTH=§", "neo4j/Summer2024!");
    assert_hidden("environment: { DB_PASSWORD: §, PORT: 1 }", "Summer2024!");
}

#[test]
fn a_passphrase_goes_without_quotes() {
    let template = "ssh:\n  passphrase: §\n  port: 22";
    let text = template.replace('§', "correct horse battery staple");
    assert_eq!(hide_secrets(&text), template.replace('§', "[redacted]"));
}

#[test]
fn the_punctuation_of_a_generated_key_is_no_syntax() {
    for key in [
        ")x8k2#a9d8f7h3j4k5^&*b1",
        "+x8k2#a9d8f7(h3j4k5",
        "x%(a9d8f7h3j4k5l6m7)",
        " t4K%X7y|e9Z(B2b",
    ] {
        assert_hidden("SECRET_KEY = '§'", key);
    }
    assert_hidden("API_SECRET=§", "-x8Kd93jfLqa8d7Fh2");
    assert_hidden("client_secret: §", "-x8Kd93jfLqa8d7Fh2");
    assert_eq!(hide_secrets("client_secret=x8Kd93jf&Lq#a8d7\n"), "client_secret=[redacted]\n");
    assert_eq!(hide_secrets("client_secret=x8Kd93jf&a=1\n"), "client_secret=[redacted]&a=1\n");
}

#[test]
fn each_line_of_a_value_goes() {
    OVER_LINES.iter().for_each(|template| assert_hidden(template, "Zq8xK2mP9v"));
}

#[test]
fn a_short_token_is_no_user() {
    for template in ["https://§@github.com/a/b.git", "https://§:x-oauth-basic@github.com/a"] {
        assert_hidden(template, "Zq8xK2mP9v");
        assert_hidden(template, "tok12345");
    }
}

#[test]
fn a_password_may_resemble_code_or_a_label() {
    assert_hidden("password: §", "myPassword1");
    assert_hidden("login failed, password: §, retrying", "hunter2");
    assert_hidden("DB_PASSWORD=§", "Passwort");
    for secret in ["Passwort1", "Sandiego", "geheim"] {
        assert_hidden(r#"{"password": "§"}"#, secret);
    }
}

#[test]
fn a_secret_is_found_at_any_offset() {
    for (template, secret) in [("§", "AKIAQ7X2M9P4T8L3W6ZK"), ("db:7000:a:b:§", "hunter2")] {
        for (before, after) in
            (0..150).flat_map(|before| [0, 1, 9, 70].map(|after| (before, after)))
        {
            let template = ["\n".repeat(before), template.to_owned(), "\n".repeat(after)].concat();
            assert_eq!(
                hide_secrets(&template.replace('§', secret)),
                template.replace('§', "[redacted]")
            );
        }
    }
}
