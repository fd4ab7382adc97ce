//! What only resembles a credential passes unchanged.

use resilience::{Signal, ToolError, hide_secrets};
use serde_json::json;

use crate::support::assemble;

const DATA: &[&str] = &[
    r#".header("sec-websocket-key", "‹b22›==")"#,
    r#"{"next_page_token":"‹a40›","nextToken":"‹b60›","cursor":"eyJ‹a40›"}"#,
    r#"{"next_cursor":"eyJ‹a33›.eyJ‹a40›.‹a43›","continuation_token":"‹a32›"}"#,
    r#"{"pagination":{"token":"‹a32›"},"idempotency_key":"‹h32›","key":"‹a24›"}"#,
    r#"{"id":"pi_‹a24›","sha":"‹h40›","public_key":"‹b44›","boarding_pass":"‹u12›"}"#,
    r#"{"max_tokens":4096,"token":"USDC","token_type":"Bearer","password":null,"has_password":true}"#,
    r#"{"password":{"type":"string"},"required":["password","email"],"secret":"prod-db"}"#,
    r#"{"password":"Enter your password","passwordLabel":"Kennwort"}"#,
    "https://b.s3.amazonaws.com/a?X-Amz-Credential=AKIA‹u16›%2F2027&X-Amz-Security-Token=‹a80›&X-Amz-Signature=‹h64›",
    "https://a.blob.core.windows.net/b?sv=2024&sig=‹a43›%3D",
    "https://a.example/storage/sign/b.png?token=eyJ‹a33›.eyJ‹a40›.‹a43›",
    "https://docs.example/d/‹a44›/edit?pageToken=‹a20›",
    "http://localhost:4873/@scope/pkg git@github.com:a/b.git ssh://git@host:22/a",
    "nginx@sha256:‹h64› integrity sha512-‹b86›==",
    "PWD=/home/ann\nOLDPWD=/tmp\nSSH_AUTH_SOCK=/tmp/ssh-‹a10›/agent.1\nGPG_KEY=‹h40›",
    "API_KEY=your_api_key_here\nDB_PASSWORD=changeme\nTOKEN=<token>\nSECRET=\nKEY=sk-xxxxxxxxxxxxxxxxxxxxxxxx",
    "DB_PASSWORD=${DB_PASSWORD}\nJWT_SECRET=$JWT_SECRET\nPASSWORD_FILE=/run/secrets/db",
    "password: ${{ secrets.DB }}\npostgres://user:password@localhost/db postgres://{user}:{pw}@db",
    "OPENAI_API_KEY=[redacted] password=********",
    "sk-learn-tutorial-for-beginners-2027 task-‹h32› npm_config_registry_timeout_ms",
    "match kind { PreSharedKey => 0x0029, MasterSecret => b\"exp master\" }",
    "Args:\n    password: optional login credential\n    passphrase: protects the key",
    "requests.get(url, auth=(\"user\", \"pass\")); auth=(user, pw); f(psk=psk)",
    "jdbc:oracle:thin:@//db:1521/shop",
    r#"{"kty":"RSA","kid":"‹a24›","n":"‹a80›","e":"AQAB"} {"d":"‹a24›"}"#,
    r#"{"password":{"value":"","touched":true},"api_key":{"value":"<your key>"}}"#,
    "let private_key: Curve25519Seed<'_> = seed;",
    "def login(user, password=None):\n    passwd = HTTPPasswordMgr()",
    "const LONG_PASSWORD = 0x00000001;\nINVALID_PASSWORD = \"28P01\"",
    "mysql -u root -p shop; docker run mysql -p3306:3306; mkdir -p a",
    "-----BEGIN CERTIFICATE-----\n‹b64›\n-----END CERTIFICATE-----",
    "API_KEY_ID=‹a16›\nDB_PASSWORD_HASH=‹a32›\nSECRET_NAME=‹a16›\nTOKEN_FILE=‹a16›\nSSH_PUBKEY=‹a32›",
    r#"{"clientToken":"‹a32›","row_key":"‹a20›","user_key":"‹h8›-‹h4›-‹h4›-‹h4›-‹h12›"}"#,
    r#"{"password_changed":"2027-01-04T13:22:10Z","key_exchange":"X25519MLKEM768"}"#,
    "DB_PASSWORD=${PG:-changeme}\nJWT_SECRET=${JWT:?not set}\nAPI_KEY=${A:-$B}\nPASSWORD= PORT=8080",
    "password:\n  type: string\nsecret: |\n  The secret of the app.\npassword:\nb64x2y3z",
    "user = User(\n    password=digest\n)\ncreate({\n  email,\n  password: digest\n});",
    "the bearer of bad news; password: must be at least 8 characters",
    "  password: hash2,",
    "<password>Wachtwoord</password>",
    "DB_PASSWORD ?= $(shell cat x)\nAPI_SECRET ?=\nPASSWORD := changeme",
    "pass: true,\npass: 12\npass: 1234ms\n{\"pass\":\"weekly\"}",
    "https://john@github.com/a https://ann1990@bitbucket.org/a postgres://app1234@db/x",
    "print(\"Password:\")\nx = input(\"a\")",
    "\"password: \"\n + name + \"x\"",
    "- password: `Option<String>`",
    "get_password(\"service\")\nsecret \"db-login-2\" not found\nthe file is identified by \"name\"",
    "add_argument(\"--password\", \"-p\")\nrun([\"--password\", chosen])",
    "<input name=\"password\">\n<label>Other</label>\n<a name=\"password\"/>text</a>",
    "typedef struct Fts5TokenDataIter Fts5TokenDataIter;\n'secrets': 'list[V1LocalObjectReference]'",
    "pass the --username and --password options\n",
    "let{accessToken:e,userId:a}=(0,t.f)();n({clientSecret:o.clientSecret,secret:!1,b:2})",
    "count_api_key = f\"{user}::{minute}::count\"",
    "PASSWORD_HASHER=argon2id\nPASSWORD_ENCRYPTION=scram-sha-256\nPASSWORD_TTL=36000000",
    "'password' => 'required|min:8',\nimdsv2_session_token = imdsv2_response.data",
];

const SOURCE: &[&str] = &[
    "error[E0308]: mismatched types\n12 | fn login(user: &str, password: String) -> Token {",
    "    password: String,\n    api_key: Option<SecretString>,\n    secret: &'a [u8],",
    "expected `password: String`, found `password: &str`",
    "let password = read_password()?;\nlet access_token = response.token;",
    "self.password = password;\nlet secret = x;",
    "Config { password: password.to_owned(), api_key: self.key.clone() }",
    "    password: Some(password),\n    auth_token: token,\n",
    "class Login:\n    password: str\n    api_key: SecretStr\n",
    "connect(user=user, password=password)\nPASSWORD = os.environ[\"PASSWORD\"]",
    "const apiKey = process.env.API_KEY;\n  password: string;",
    "let url = format!(\"{base}/v1?limit={limit}&q={query}\");",
    "rpassword = \"7.3.1\"\n\"@inquirer/password\": \"^4.0.1\",",
    "create({\n  email,\n  password: hashed\n});",
    "User(\n    password=hashed\n)\npassword=self._pw",
    "PWD=/Volumes/Work/app\nOLDPWD=/c/Users/me",
    "connect(user=user, password=pw)",
    "max_token = 4096\nPRIMARY_KEY=id\n  id-token: write\nssh://git@host/a.git",
    "--- PASS: TestAdd (0.00s)\n--- PASS: TestLogin2FaV2Of3 (0.00s)\nPASS: test_login2",
    "test auth::password: FAILED\ntest_password: ok\ntest_secret: PASSED",
    "left: \"a=1&b=2\"\nright: \"a=1&b=3\"\nGET http://localhost/a?page=1&limit=10",
    "if password == other { secret::Store::new() }",
    "if pem.starts_with(\"-----BEGIN PRIVATE KEY-----\") { parse_private_key_from_pem(pem) }",
    "  password: hashedPassword2,",
    "create({ email, password: hashedPassword2 });",
    "create({\n email,\n password: hashedPassword2\n});",
    "User(name=n, password=hashed_password2)",
    "  password: req.body.password1,",
    "  password: user1Password,",
    "\"password\": \"Passwort\",",
    "\"password\": \"Mot de passe\",",
    "\"password\": \"mot de passe\",",
    "  password: Passwort",
    "  password: Mot de passe",
    "password=Mot de passe",
    "login.password=Contraseña",
    "\"confirmPassword\": \"Bestätigen\", \"apiKey\": \"API-Schlüssel\", \"accessToken\": \"Zugriffstoken\"",
    "\"password\": \"كلمة السر\"",
    "usage: x [-h] [--password PASSWORD] [--token TOKEN] [--api-key API_KEY]",
    "  -p PASSWORD, --password PASSWORD\n      the password",
    "  --password=PASSWORD   Use it",
    "  --password <PASSWORD>  Use it",
    "  --db-password PASS",
    "  --password string   Password",
    "  --password TEXT  The password",
    "  --password          Prompt for it",
    "  --password [PASSWORD]",
    "  --password PW",
    "the --password option needs --user; --password --force",
    "GET http://h/x?a=1&b=2 failed",
    "url (https://h/x?city=Oslo&units=metric&id=12345&from=2027-01-04&q=hello+world): gone",
    "body a=1&b=2",
    "src/a.rs:1234:foo::bar::baz\na.yml:1234:key:value",
    "root:*:19000:0:99999:7:::\nann:x:1000:1000:Ann:/home/ann:/bin/sh",
    "2001:0db8:1234:abcd:ef01:2345:6789:abcd",
    "worker:12345:INFO:root:started",
    "\"user:*:orders:*:items\"",
    "127.0.0.1:5432:5432",
    "BASALT=granite\nSALT_ROUNDS=10\n\"salt\": \"0.5g\"",
    "const p = process.env.DB_PASSWORD || '';\nos.getenv(\"DB_PASSWORD\", None)\nuser.password ?? \"N/A\"",
    "enter the password or \"quit\" to stop",
    "variable \"db_password\" {\n type = string\n}\nvariable \"region\" {\n default = \"eu-west-1\"\n}",
    "def f(self, refresh_token=False):",
    "password := os.Getenv(\"PW\")",
    "password = await hash(pw)\npassword = new String(chars);\npassword = input(\"Password: \")",
    "Authorization: `Bearer ${token}`,\n\"Authorization\": f\"Bearer {token}\",",
    "pw = input(\"Password: \")\nprint(\"done\")",
    "<Login password={pw} token={token} />",
    "export const SET_PASSWORD = 'SET_PASSWORD';",
    "cat: /etc/passwd: Permission denied\n/etc/passwd:root:x:0:0:root:/root:/bin/bash",
    "failed to read secret: open /run/x: no such file",
];

#[test]
fn results_keep_cursors_ids_links_examples_and_code() {
    let (mut rng, mut changed) = (fastrand::Rng::with_seed(4), Vec::new());
    for template in DATA.iter().chain(SOURCE) {
        let text = assemble(template, &mut rng).0;
        for text in [json!({ "content": text }).to_string(), text] {
            let hidden = hide_secrets(&text);
            changed.extend((hidden != text).then(|| hidden.into_owned()));
        }
    }
    assert!(changed.is_empty(), "{changed:#?}");
}

#[test]
fn errors_keep_code() {
    let feedback = SOURCE.iter().map(|text| ToolError::new(Signal::Rejected, text).feedback());
    let changed: Vec<_> = feedback.zip(SOURCE).filter(|(read, text)| read != text.trim()).collect();
    assert!(changed.is_empty(), "{changed:#?}");
}
