//! Telling a password prompt from the others that keyboard-interactive can bring.
//!
//! A prompt can be in any language, so we take it for the password's unless it has a word that says otherwise. A
//! mistake is cheap: the password is given once, and changing one takes it twice.

/// Words of a prompt for a one-time code.
const CODE: &str =
    "time onetime otp totp hotp oath token verification kode kod kód kodu codi codice código codigo koodi код unique";
/// The same where words are joined or inflected.
const CODE_WITHIN_WORDS: &str = "einmal engangs eenmalig jednor одноразов 验证码 驗證碼 动态 コード ワンタイム 코드";
/// These mean a second factor, unless the prompt takes the password as well.
const FACTOR: &str = "pin authenticator yubikey duo second 2fa mfa response challenge";
/// Words of a prompt to change the password. They cover the languages of Linux-PAM.
const NEW: &str = "new old current retype reenter again repeat confirm change changing expired \
    berria entsha mới neues nieuw nouveau nova nove nové novo nouă nowe nua nueva nuova nytt uus uusi új yeni \
    жаңа нова новий новый חדשה الجديدة ახალი 새";
const NEW_WITHIN_WORDS: &str = "新 नया नवीन নতুন ਨਵਾਂ નવો ନୂତନ புதிய కొత్త ಹೊಸ പുതിയ නව ថ្មី";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Asks {
    Password,
    NewPassword,
    Other,
}

/// `echo` is whether a terminal would show the answer.
pub fn classify(prompt: &str, echo: bool, user: &str) -> Asks {
    let (prompt, user) = (prompt.to_lowercase(), user.to_lowercase());
    // A user or host name in the prompt can be any word.
    let telling = prompt.split_whitespace().filter(|word| !word.contains('@'));
    let mut words: Vec<_> = telling.flat_map(|word| word.split(|c: char| !c.is_alphanumeric())).collect();
    if let Some(at) = words.windows(2).position(|pair| pair == ["for", &user] || pair == [&user, "s"]) {
        words.drain(at..at + 2);
    }
    let has = |whole: &str, parts: &str| {
        whole.split(' ').any(|word| words.contains(&word)) || parts.split(' ').any(|part| prompt.contains(part))
    };
    let is_code = has(CODE, CODE_WITHIN_WORDS) || words.iter().any(|word| word.ends_with("code"));
    let is_doubtful = echo || prompt.trim().is_empty() || FACTOR.split(' ').any(|word| words.contains(&word));
    if is_code || (is_doubtful && !words.contains(&"password")) {
        Asks::Other
    } else if has(NEW, NEW_WITHIN_WORDS) || words.first() == Some(&"ny") {
        Asks::NewPassword
    } else {
        Asks::Password
    }
}

/// Whether `later` adds words to the prompt for the password, as "Current password:" does in any language.
pub fn builds_on(later: &str, password_prompt: &str) -> bool {
    later.to_lowercase().contains(password_prompt.to_lowercase().trim_matches(|c: char| !c.is_alphanumeric()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hidden_prompt_is_for_the_password_unless_it_says_otherwise() {
        let passwords = [
            "Heslo: ",
            "Password for code@new-vm:",
            "code's password:",
            "密码：",
            "Adgangskode: ",
            "First Factor:",
            "Password or PIN:",
            "Password for user duo:",
            "Password (NY office):",
        ];
        let new_ones = ["New password: ", "(current) UNIX password: ", "Nové heslo: ", "新しい パスワード:"];
        let others = [
            "Verification code: ",
            "One-time password (OATH) for `code': ",
            "Password & code:",
            "Second Factor:",
            "Einmalpasswort:",
            "Sicherheitscode:",
            "Jednorázové heslo:",
            "Response:",
            "",
        ];
        for (prompts, expected) in
            [(&passwords[..], Asks::Password), (&new_ones, Asks::NewPassword), (&others, Asks::Other)]
        {
            for prompt in prompts {
                assert_eq!(classify(prompt, false, "code"), expected, "{prompt}");
            }
        }
    }

    #[test]
    fn a_prompt_that_shows_the_answer_must_name_the_password() {
        assert_eq!(["Password:", "Ticket:"].map(|prompt| classify(prompt, true, "me")), [Asks::Password, Asks::Other]);
    }
}
